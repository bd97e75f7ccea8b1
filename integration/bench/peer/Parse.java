import io.debezium.config.Configuration;
import io.debezium.connector.oracle.OracleConnectorConfig;
import io.debezium.connector.oracle.logminer.parser.LogMinerDmlEntry;
import io.debezium.connector.oracle.logminer.parser.LogMinerDmlParser;
import io.debezium.relational.Column;
import io.debezium.relational.Table;
import io.debezium.relational.TableEditor;
import io.debezium.relational.TableId;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;

/**
 * Usage: Parse FILE COLUMN... Prints what LogMinerDmlParser reads from each line of FILE. Then, for each number on its
 * input, it parses the file that many times, and prints how many values it saw.
 */
public class Parse {
    public static void main(String[] args) throws Exception {
        List<String> statements = Files.readAllLines(Path.of(args[0]));
        TableEditor editor = Table.editor().tableId(new TableId("DB", "BENCH", "T0"));
        Arrays.stream(args).skip(1).forEach(name -> editor.addColumn(Column.editor().name(name).type("VARCHAR2").create()));
        Table table = editor.create();
        var parser = new LogMinerDmlParser(new OracleConnectorConfig(Configuration.create().with("topic.prefix", "bench").build()));
        for (String statement : statements) {
            LogMinerDmlEntry entry = parser.parse(statement, table);
            System.out.println(Arrays.toString(entry.getOldValues()) + Arrays.toString(entry.getNewValues()));
        }
        for (Scanner input = new Scanner(System.in); input.hasNextInt(); ) {
            long values = 0;
            for (int passes = input.nextInt(); passes > 0; passes--) {
                for (String statement : statements) {
                    LogMinerDmlEntry entry = parser.parse(statement, table);
                    values += entry.getOldValues().length + entry.getNewValues().length;
                }
            }
            System.out.println(values);
        }
    }
}
