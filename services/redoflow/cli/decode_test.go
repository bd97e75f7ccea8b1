package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDecodeNeedsNoSettingsFile(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"schema.sql": "CREATE TABLE A.T (V VARCHAR2(9) PRIMARY KEY);",
		"redo.csv": "SCN,TIMESTAMP,XID,OPERATION_CODE,SEG_OWNER,TABLE_NAME,ROW_ID,ROLLBACK,CSF,SQL_REDO\n" +
			`5,2026-03-01 08:00:00,0A001B00C3040000,1,A,T,,0,0,"insert into ""A"".""T""(""V"") values ('` + "\xd6\xd0')\"\n" +
			"6,2026-03-01 08:00:01,0A001B00C3040000,7,,,,0,0,commit\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		flags, want string
		status      int
	}{
		{"--encoding GBK", `{"op":"insert","table":"A.T","before":null,"after":{"V":"中"},"scn":6,"xid":"0A001B00C3040000","time":"2026-03-01 08:00:01"}` + "\n", 0},
		{"--encoding GBK --tables", `{"A.T":{"columns":[["V","VARCHAR2(9)",false]],"key":["V"]}}` + "\n", 0},
		{"", "redo.csv: line 2 is not valid UTF-8", exitFailed},
		{"--charset KLINGON", "KLINGON", exitUsage},
	} {
		var out strings.Builder
		root := newRoot(&app{})
		root.SetOut(&out)
		root.SetErr(&out)
		root.SetArgs(append([]string{"decode", dir}, strings.Fields(c.flags)...))
		if status := execute(t.Context(), root); status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("decode %s: status %d, %s", c.flags, status, &out)
		}
	}
}
