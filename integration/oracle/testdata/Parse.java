import io.debezium.ddl.parser.oracle.generated.PlSqlLexer;
import io.debezium.ddl.parser.oracle.generated.PlSqlParser;
import java.util.Locale;
import org.antlr.v4.runtime.*;
import org.antlr.v4.runtime.atn.PredictionMode;

/** Reads statements, and prints for each what the PL/SQL grammar refuses in it. A NUL separates both. */
public class Parse extends BaseErrorListener {
    @Override
    public void syntaxError(Recognizer<?, ?> from, Object symbol, int line, int column, String message, RecognitionException cause) {
        System.out.printf("line %d:%d %.200s%n", line, column, message);
    }

    public static void main(String[] args) throws Exception {
        for (String statement : new String(System.in.readAllBytes(), "UTF-8").split("\0")) {
            // The grammar spells its words in upper case.
            PlSqlLexer lexer = new PlSqlLexer(CharStreams.fromString(statement.toUpperCase(Locale.ROOT).replaceFirst(";?$", ";")));
            PlSqlParser parser = new PlSqlParser(new CommonTokenStream(lexer));
            lexer.addErrorListener(new Parse());
            parser.addErrorListener(new Parse());
            // SLL is far quicker and takes nothing that LL refuses, but it cannot read the blocks.
            parser.getInterpreter().setPredictionMode(statement.startsWith("BEGIN") ? PredictionMode.LL : PredictionMode.SLL);
            parser.sql_script();
            System.out.print('\0');
        }
    }
}
