package cli

import (
	"strings"
	"testing"
)

func runEval(t *testing.T, input string, args ...string) (status int, out, errOut string) {
	var stdout, stderr strings.Builder
	root := newRoot(&app{})
	root.SetArgs(append([]string{"eval"}, args...))
	root.SetIn(strings.NewReader(input))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	return execute(t.Context(), root), stdout.String(), stderr.String()
}

func TestEval(t *testing.T) {
	for _, c := range []struct {
		args   []string
		status int
		want   string // all of the output, or a part of the error
	}{
		{[]string{"FNAME || ' ' || UPPER(LNAME)", "--set", "FNAME=Ada", "--set=lname=King,a=b"}, 0, "Ada KING,A=B\n"},
		{[]string{"-A / 2", "--set", "A=-1"}, 0, "0.5\n"},
		{[]string{"--log-level", "debug", "--", "-1"}, 0, "-1\n"},
		{[]string{"A || B", "--set", "A=007", "--set", "B=1.50"}, 0, "0071.50\n"},
		{[]string{"A > B", "--set", "A=10", "--set", "B=9"}, 0, "TRUE\n"},
		{[]string{"A + 1", "--set", "A=2024-02-28"}, 0, "2024-02-29 00:00:00\n"},
		{[]string{"TO_DATE(A, 'YYYY-DD-MM')", "--set", "A=2024-02-03"}, 0, "2024-03-02 00:00:00\n"},
		{[]string{"A + 1", "--set", "A="}, 0, "\n"},
		{[]string{"A || '|' || B", "--set", "A:CHAR(3)=7", "--set", "B:NUMBER(3,1)=1.25"}, 0, "7  |1.3\n"},
		{[]string{"A", "--set", "A:TIMESTAMP(0)=2024-02-28 00:00:00.5"}, 0, "2024-02-28 00:00:01\n"},
		{[]string{"LENGTH('数据')", "--charset", "zhs16gbk"}, 0, "4\n"},
		{[]string{"SYSTIMESTAMP", "--now", "2026-03-15 10:20:30", "--timezone", "Asia/Shanghai"}, 0, "2026-03-15 10:20:30 +08:00\n"},
		{[]string{"LPAD(1, 5)", "--type"}, 0, "VARCHAR2(5)\n"},
		{[]string{"FNAM || 1", "--set", "FNAME=Ada"}, 1, "redoflow: unknown column FNAM; did you mean FNAME?\n  FNAM || 1\n  ^\n"},
		{[]string{"1 / A", "--set", "A=0"}, 1, "division by zero\n  1 / A\n    ^\n"},
		{nil, 2, "one expression"},
		{[]string{"1", "+", "1"}, 2, "double quotes"},
		{[]string{"1", "--batch"}, 2, "standard input"},
		{[]string{"--batch", "--type"}, 2, "none of the others"},
		{[]string{"1", "--sett", "A=1"}, 2, "unknown flag"},
		{[]string{"1", "--set", "A"}, 2, "COL=VALUE"},
		{[]string{"1", "--set", "A:CHAR(1)=ab"}, 2, "too long"},
		{[]string{"1", "--now", "soon"}, 2, "--now"},
		{[]string{"1", "--charset", "GBK"}, 2, "ZHS16GBK"},
	} {
		status, out, errOut := runEval(t, "", c.args...)
		if status != c.status || status == 0 && out != c.want || status != 0 && (out != "" || !strings.Contains(errOut, c.want)) {
			t.Errorf("eval %q: status %d, output %q, error %q; want %d, %q", c.args, status, out, errOut, c.status, c.want)
		}
	}
}

func TestEvalBatchAnswersEveryLine(t *testing.T) {
	input := "\ufeff" + `{"expr": "SYSDATE", "value": 1}` + "\r\n\n" + `{"expr": "LENGTH('数') || '<'", "charset": "ZHS16GBK"}
{"expr": "''", "charset": null}
{"expr": "1/0"}
1 + 1
{"expr": "'` + "\xff" + `'"}
{"expr": "1 = 1"}`
	want := `{"value":"2026-03-15 10:20:30"}
{"value":"2<"}
{"value":null}
{"error":"division by zero"}
{"error":"the line is not a JSON object such as {\"expr\": \"1 + 1\"}"}
{"error":"the line is not UTF-8; save the input in that encoding"}
{"value":"TRUE"}
`
	if status, out, errOut := runEval(t, input, "--batch", "--now", "2026-03-15 10:20:30"); status != 0 || out != want {
		t.Errorf("status %d, error %q, output\n%s", status, errOut, out)
	}
}
