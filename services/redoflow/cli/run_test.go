package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRunReadsADumpToItsEndThoughItStartsWithNoTable(t *testing.T) {
	commit := "5,2026-03-01 08:00:00,0A001B00C3040000,7,,,,0,0,commit\n"
	redo := "SCN,TIMESTAMP,XID,OPERATION_CODE,SEG_OWNER,TABLE_NAME,ROW_ID,ROLLBACK,CSF,SQL_REDO\n" + strings.Repeat(commit, 100_000) +
		"5,2026-03-01 08:00:00,0A001B00C3040000,5,A,T,,0,0,create table t (id number)\n" + commit +
		`5,2026-03-01 08:00:00,0A001B00C3040000,1,A,T,,0,0,"insert into ""A"".""T""(""ID"") values ('1')"` + "\n" + commit
	for _, c := range []struct {
		pattern, ending, want string
		status                int
	}{
		{"A.T", "", "tables=1 changes=1", 0},
		{"A.T", "5,cut short\n", "redo.csv:100006:", exitFailed},
		{"A.TYPO", "", "no table to capture; correct source.tables", exitFailed},
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{
			"schema.sql": "", "redo.csv": redo + c.ending, "redoflow.yaml": "name: late\nsource: {dump: ., tables: [" + c.pattern + "]}\n",
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		var out strings.Builder
		root := newRoot(&app{})
		root.SetErr(&out)
		root.SetArgs([]string{"run", "-c", filepath.Join(dir, "redoflow.yaml")})
		if status := execute(t.Context(), root); status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s %q: status %d, %s", c.pattern, c.ending, status, &out)
		}
	}
}
