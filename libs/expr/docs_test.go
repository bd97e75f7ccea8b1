package expr_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/expr"
	"github.com/redoflow/redoflow/libs/value"
)

var exampleRow = regexp.MustCompile("^\\| `([^`]+)` \\| (?:`([^`]+)`|(NULL|error)) \\|")

func TestDocumentedExamples(t *testing.T) {
	page := readFile(t, "../../docs/functions.md")
	scope := expr.Scope{Lookups: map[string]*expr.Lookup{"CONVA": lookupOf(t, value.Text("1"), value.Text("one"))}}
	for _, rows := range strings.Split(page, "| Example | Result |")[1:] {
		rows, _, _ = strings.Cut(strings.TrimSuffix(rows, "\n"), "\n\n")
		for _, row := range strings.Split(rows, "\n")[2:] {
			cells := exampleRow.FindStringSubmatch(strings.ReplaceAll(row, `\|`, "|"))
			if cells == nil {
				t.Fatalf("not an example: %s", row)
			}
			expect(t, cells[1], cells[2]+strings.Replace(cells[3], "error", "error: ", 1), scope)
		}
	}
	for name := range expr.Functions {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(page) {
			t.Errorf("%s is not documented", name)
		}
	}
}
