package dump_test

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/stream/streamtest"
	"github.com/redoflow/redoflow/services/capture/dump"
)

const (
	header    = "SCN,TIMESTAMP,XID,OPERATION_CODE,SEG_OWNER,TABLE_NAME,ROW_ID,ROLLBACK,CSF,SQL_REDO\n"
	insertRow = `5,2026-03-01 08:00:00,0A001B00C3040000,1,A,T,AAAR3sAAEAAAACXAAC,0,0,"insert into ""A"".""T""(""ID"",""V"") values ('1','a` + "\r\n" + `b')"` + "\n"
	commitRow = "6,2026-03-01 08:00:00,0A001B00C3040000,7,,,,0,0,commit\n"
)

func TestRedoAsPeopleSaveIt(t *testing.T) {
	const plain = header + insertRow + commitRow
	separated := func(by string) string {
		return strings.ReplaceAll(header, ",", by) + strings.Replace(insertRow, ",", by, 9) + strings.ReplaceAll(commitRow, ",", by)
	}
	for name, text := range map[string]string{
		"plain":            plain,
		"BOM and CR LF":    "\uFEFF" + strings.Replace(header, "\n", "\r\n", 1) + insertRow + strings.Replace(commitRow, "\n", "\r\n", 1),
		"no last newline":  strings.TrimSpace(plain),
		"semicolons":       separated(";"),
		"tabs":             separated("\t"),
		"spaces":           separated(" , "),
		"title and footer": "Redo of 1 March\n\n" + strings.ToLower(header) + insertRow + "\n,,,,,,,,,\n" + commitRow + "\n2 rows selected.\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := decode(t, settingsOf(folder(t, "schema.sql", schema, "redo.csv", text)))
			must(t, err)
			same(t, []change{{Op: "insert", Table: "A.T", After: map[string]*string{"ID": new("1"), "V": new("a\r\nb")}}}, got)
		})
	}
}

func TestMistakesInRedoNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "redo.csv:1: the header lacks SCN",
		strings.Replace(header, "CSF,", "", 1): "redo.csv:1: the header lacks CSF;",
		header + strings.Replace(insertRow, ",T,", ",t ,", 1): "redo.csv:2: SQL_REDO changes A.T, but",
		"XID," + header:                                                      "has XID twice",
		header + insertRow[:90]:                                              "redo.csv:2: the file ends inside a quoted cell",
		header + insertRow + "6,commit\n":                                    "redo.csv:4: the record has 2 cells",
		header + strings.Replace(commitRow, "6", "6E+12", 1):                 "redo.csv:2: SCN is \"6E+12\"",
		header + strings.Replace(commitRow, "2026-03-01", "01-MAR-26", 1):    "NLS_DATE_FORMAT",
		header + commitRow + strings.Replace(commitRow, "6", "5", 1):         "redo.csv:3: this commit has SCN 5",
		header + strings.Replace(insertRow, ",0,0,", ",0,1,", 1) + commitRow: "redo.csv:4: the transaction's previous row has CSF=1",
		header + strings.Replace(insertRow, "'a", "'\xd6\xd0", 1):            "line 2 is not valid UTF-8",
	} {
		_, err := decode(t, settingsOf(folder(t, "schema.sql", schema, "redo.csv", text)))
		wantError(t, err, want)
	}
}

func TestMissingFilesAndBadSchemasAreNamed(t *testing.T) {
	_, err := decode(t, settingsOf(folder(t, "schema.sql", schema)))
	wantError(t, err, "there is no file", "redo.csv")
	_, err = decode(t, settingsOf(folder(t, "schema.sql", "\nCREATE TABLE T (ID NUMBER);", "redo.csv", header)))
	wantError(t, err, "schema.sql:2:", "CURRENT_SCHEMA")
	_, err = decode(t, settingsOf(folder(t, "schema.sql", "", "redo.csv", header+insertRow+commitRow)))
	wantError(t, err, "schema.sql defines no table")
	_, err = decode(t, settingsOf(folder(t, "schema.sql", "-- Tables\rCREATE TABLE A.T (ID NUMBER);\r", "redo.csv", header)))
	wantError(t, err, "schema.sql: its lines end in CR alone")
}

func TestOpenTransactionsAreCounted(t *testing.T) {
	var log strings.Builder
	opened, err := dump.Open(settingsOf(folder(t, "schema.sql", schema, "redo.csv", header+insertRow)), slog.New(slog.NewTextHandler(&log, nil)))
	must(t, err)
	must(t, opened.WriteChanges(t.Context(), io.Discard))
	if !strings.Contains(log.String(), "count=1 oldest=0A001B00C3040000") {
		t.Error(log.String())
	}
}

func TestChangesOfSeveralTablesKeepTheirOrder(t *testing.T) {
	h := new(history).insert("T", 1, 1, "a").insert("U", 1, 2, "a").insert("OTHER", 1, 9, "a").insert("T", 2, 3, "a").with("DATA_OBJ#", 77)
	h.add(1, "OBJ# 77", 3, `insert into "UNKNOWN"."OBJ# 77"("COL 1","COL 2") values (HEXTORAW('c105'),NULL)`).with("DATA_OBJ#", 77).commit()
	changes, err := decode(t, settingsOf(folder(t, "schema.sql", schema, "redo.csv", h.csv())))
	must(t, err)
	var got []string
	for _, c := range changes {
		got = append(got, c.Table+" "+*c.After["ID"])
	}
	same(t, []string{"A.T 1", "A.U 2", "A.T 3", "A.T 4"}, got)
}

func TestSnapshotFiles(t *testing.T) {
	for _, c := range []struct{ columns, file, text, want string }{
		{"C CHAR(4), N NCHAR(2)", "A.T.csv", "n;c\n中;中\n;\n", `[["中 " "中 "] ["" ""]]`},
		{"ID NUMBER PRIMARY KEY, V VARCHAR2(9)", "A.T.csv", "Table A.T\n\"ID\",\"V\"\n1, a \n,\n", `[["1" " a "]]`},
		{"V VARCHAR2(9)", "A.T.csv", "V\na\n\"\"\n\n", `[["a"] [""]]`},
		{"V VARCHAR2(9)", "A.T.csv", "V\na\n\nb\n", "A.T.csv:3: the blank line may be a row"},
		{"ID NUMBER, NAME DATE", "A.T.csv", "ID,NAMW\n", "did you mean NAME"},
		{"ID NUMBER, V DATE", "A.T.csv", "ID\n1\n", "A.T.csv:1: the header lacks the column V"},
		{"ID NUMBER", "A.T.csv.gz", "ID\n", "A.T.csv.gz would not be read; save it as plain CSV named A.T.csv"},
		{"ID NUMBER", "a.t", "ID\n", "a.t would not be read"},
		{"ID NUMBER", "README.txt", "ID\n", "[]"},
		{"ID NUMBER", "A.TT.csv", "ID\n", "did you mean A.T"},
	} {
		dir := folder(t, "schema.sql", "CREATE TABLE A.T ("+c.columns+");", "redo.csv", header, "snapshot/"+c.file, c.text)
		opened, err := dump.Open(settingsOf(dir), streamtest.Logger(t))
		must(t, err)
		if found, err := opened.Inspect(t.Context(), 9); c.want[0] == '[' {
			must(t, err)
			same(t, c.want, fmt.Sprintf("%q", found.Samples[tableT]))
		} else {
			wantError(t, err, c.want)
		}
	}
}

// FuzzRedoFile also shows that each line is valid JSON, as decode reads them all.
func FuzzRedoFile(f *testing.F) {
	f.Add(header + insertRow + commitRow)
	f.Add(new(history).ddl("T", "alter table t add x date").update(1, 1, "a", 2, "b").commit().csv())
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decode(t, settingsOf(folder(t, "schema.sql", schema, "redo.csv", text))); err != nil {
			wantError(t, err, "redo.csv")
		}
	})
}
