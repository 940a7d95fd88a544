// Holds the dashboards to Grafana's schema, and runs queries as its ClickHouse plugin does.
//
//	main decode FILE...
//	main query ADDRESS DATABASE USER PASSWORD < a JSON list of queries
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func must(what string, err error) {
	if err != nil && err.Error() != "" { // the SDK returns an empty list of errors as an error
		log.Fatal(what, ": ", err)
	}
}

func decode(files []string) {
	plugins.RegisterDefaultPlugins()
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(file, err)
		board := dashboard.Dashboard{}
		must(file, board.UnmarshalJSONStrict(text))
		must(file, board.Validate())
	}
}

// It prints the number of rows of each query.
func query(address, database, user, password string) {
	var queries []string
	must("input", json.NewDecoder(os.Stdin).Decode(&queries))
	store := clickhouse.OpenDB(&clickhouse.Options{
		Addr:     []string{address},
		Auth:     clickhouse.Auth{Database: database, Username: user, Password: password},
		Settings: clickhouse.Settings{"max_execution_time": 60},
	})
	for _, text := range queries {
		rows, err := store.QueryContext(context.Background(), text)
		must(text, err)
		count := 0
		for rows.Next() {
			count++
		}
		must(text, rows.Err())
		fmt.Println(count)
	}
}

func main() {
	if os.Args[1] == "decode" {
		decode(os.Args[2:])
	} else {
		query(os.Args[2], os.Args[3], os.Args[4], os.Args[5])
	}
}
