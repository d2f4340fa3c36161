<clickhouse>
    <profiles>
        <default>
            <!-- A batch's keys travel as one query parameter, and the default allows 128 KiB. -->
            <http_max_field_value_size>67108864</http_max_field_value_size>
        </default>
    </profiles>
</clickhouse>
