<clickhouse>
    <timezone>UTC</timezone>
    <logger>
        <level>warning</level>
        <console>1</console>
    </logger>
    <!-- These would keep the ids in queries past `forget`, and record every look at the writers' lock. -->
    <query_log remove="1"/>
    <query_thread_log remove="1"/>
    <query_metric_log remove="1"/>
    <processors_profile_log remove="1"/>
    <text_log remove="1"/>
    <trace_log remove="1"/>
    <part_log remove="1"/>
</clickhouse>
