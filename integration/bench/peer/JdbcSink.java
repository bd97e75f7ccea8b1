package peer;

import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** The connector that runs a JdbcWriter in each task. */
public class JdbcSink extends SinkConnector {
    private Map<String, String> properties;

    @Override public String version() { return "1"; }
    @Override public void start(Map<String, String> properties) { this.properties = properties; }
    @Override public Class<Task> taskClass() { return Task.class; }
    @Override public List<Map<String, String>> taskConfigs(int tasks) { return Collections.nCopies(tasks, properties); }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void stop() {}

    public static class Task extends SinkTask {
        private JdbcWriter writer;

        @Override public String version() { return "1"; }

        @Override
        public void start(Map<String, String> properties) {
            try {
                writer = new JdbcWriter(
                    DriverManager.getConnection(properties.get("connection.url"), properties.get("connection.username"), properties.get("connection.password")),
                    Integer.parseInt(properties.get("batch.size")));
            } catch (SQLException e) {
                throw new ConnectException(e);
            }
        }

        @Override
        public void put(Collection<SinkRecord> records) {
            writer.write(records);
        }

        @Override
        public void stop() {
            if (writer != null) {
                writer.close();
            }
        }
    }
}
