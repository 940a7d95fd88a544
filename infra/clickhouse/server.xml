<clickhouse>
    <!-- To the container's log, which compose.yaml rotates. -->
    <logger replace="replace">
        <level>warning</level>
        <console>1</console>
    </logger>

    <!-- Left alone, the server's own log tables can outgrow the data. Two are kept, for a week. -->
    <query_log>
        <partition_by>event_date</partition_by>
        <ttl>event_date + INTERVAL 7 DAY DELETE</ttl>
    </query_log>
    <error_log>
        <ttl>event_date + INTERVAL 7 DAY DELETE</ttl>
    </error_log>
    <aggregated_zookeeper_log remove="remove"/>
    <asynchronous_insert_log remove="remove"/>
    <asynchronous_metric_log remove="remove"/>
    <background_schedule_pool_log remove="remove"/>
    <blob_storage_log remove="remove"/>
    <histogram_metric_log remove="remove"/>
    <instrumentation_trace_log remove="remove"/>
    <latency_log remove="remove"/>
    <metric_log remove="remove"/>
    <opentelemetry_span_log remove="remove"/>
    <part_log remove="remove"/>
    <processors_profile_log remove="remove"/>
    <query_metric_log remove="remove"/>
    <query_thread_log remove="remove"/>
    <query_views_log remove="remove"/>
    <text_log remove="remove"/>
    <trace_log remove="remove"/>
    <zookeeper_connection_log remove="remove"/>

    <access_control_improvements>
        <!-- changeable_in_readonly in users.xml needs it. -->
        <settings_constraints_replace_previous>true</settings_constraints_replace_previous>
    </access_control_improvements>
</clickhouse>
