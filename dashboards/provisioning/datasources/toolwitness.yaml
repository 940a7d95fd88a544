apiVersion: 1
datasources:
  - name: toolwitness
    uid: toolwitness
    type: grafana-clickhouse-datasource
    access: proxy
    isDefault: true
    editable: false
    jsonData:
      host: clickhouse
      port: 9000
      protocol: native
      username: reader
      defaultDatabase: toolwitness
      queryTimeout: "60"
    secureJsonData:
      password: $CLICKHOUSE_READER_PASSWORD
