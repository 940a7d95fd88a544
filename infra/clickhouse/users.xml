<clickhouse>
    <profiles>
        <writer>
            <!-- A query names conversations and search terms, and the log of queries would outlast an erasure. -->
            <log_queries>0</log_queries>
        </writer>
        <reader>
            <readonly>1</readonly>
            <log_queries>0</log_queries>
            <max_execution_time>60</max_execution_time>
            <!-- One query, and all of them together, leave the server its memory and threads for the writer. -->
            <max_memory_usage>1000000000</max_memory_usage>
            <max_memory_usage_for_user>2000000000</max_memory_usage_for_user>
            <max_concurrent_queries_for_user>50</max_concurrent_queries_for_user>
            <memory_overcommit_ratio_denominator>1</memory_overcommit_ratio_denominator>
            <max_bytes_before_external_group_by>67108864</max_bytes_before_external_group_by>
            <max_bytes_before_external_sort>250000000</max_bytes_before_external_sort>
            <max_bytes_before_external_join>250000000</max_bytes_before_external_join>
            <!-- toolwitness sets these itself where it may. verify and replay name thousands of conversations a query. -->
            <max_query_size>67108864</max_query_size>
            <select_sequential_consistency>1</select_sequential_consistency>
            <constraints>
                <!-- Grafana's plugin sets this on every query. 0 would mean no limit. -->
                <max_execution_time>
                    <min>1</min>
                    <max>120</max>
                    <changeable_in_readonly/>
                </max_execution_time>
            </constraints>
        </reader>
    </profiles>

    <users>
        <default remove="remove"/>
        <writer>
            <password from_env="CLICKHOUSE_WRITER_PASSWORD"/>
            <networks><ip>::/0</ip></networks>
            <profile>writer</profile>
            <quota>default</quota>
            <grants>
                <query>GRANT SELECT, INSERT, ALTER, OPTIMIZE, CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP VIEW ON toolwitness.*</query>
                <!-- Each further project is the database toolwitness_NAME. -->
                <query>GRANT SELECT, INSERT, ALTER, OPTIMIZE, CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP VIEW ON toolwitness_*.*</query>
                <!-- To see that the disk has room before an erasure. -->
                <query>GRANT SELECT ON system.parts</query>
                <query>GRANT SELECT ON system.disks</query>
                <query>GRANT TABLE ENGINE ON MergeTree</query>
                <query>GRANT TABLE ENGINE ON ReplacingMergeTree</query>
            </grants>
        </writer>
        <reader>
            <password from_env="CLICKHOUSE_READER_PASSWORD"/>
            <networks><ip>::/0</ip></networks>
            <profile>reader</profile>
            <quota>default</quota>
            <grants>
                <query>GRANT SELECT ON toolwitness.*</query>
            </grants>
        </reader>
    </users>
</clickhouse>
