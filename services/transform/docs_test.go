package transform_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
	"github.com/redoflow/redoflow/services/transform"
)

var codeBlock = regexp.MustCompile("(?s)```(ini|csv|text)\n(.*?)```")

// TestTheReferenceShowsWhatCheckPrints runs each ini block of docs/rules.md, with the latest csv block as the lookup
// cities. The next text block must be a part of the output.
func TestTheReferenceShowsWhatCheckPrints(t *testing.T) {
	page, err := os.ReadFile("../../docs/rules.md")
	must(t, err)
	source := &table.Definition{Name: table.Name{Owner: "CRM", Table: "CUSTOMERS"}, Key: []int{0}, Columns: []table.Column{
		{ID: 1, Name: "ID", Type: value.Type{Base: value.Number, Precision: 10}, NotNull: true},
		{ID: 2, Name: "FNAME", Type: value.Type{Base: value.Varchar2, Length: 20}},
		{ID: 3, Name: "LNAME", Type: value.Type{Base: value.Varchar2, Length: 20}},
		{ID: 4, Name: "CITY_ID", Type: value.Type{Base: value.Number, Precision: 4}},
	}}
	rows := []table.Row{
		{value.Int(1), value.Text("Ana"), value.Text("Silva"), value.Int(10)},
		{value.Int(2), value.Text("Wei"), value.Text("Zhang"), value.Null()},
		{value.Int(9001), value.Text("Test"), value.Text("Account"), value.Int(99)},
	}
	dir, examples := t.TempDir(), 0
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		if name, isInput := map[string]string{"ini": "rule.conf", "csv": "cities.csv"}[block[1]]; isInput {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(block[2]), 0o600))
			continue
		}
		rules, err := os.ReadFile(filepath.Join(dir, "rule.conf"))
		must(t, err)
		yaml := "name: crm\nsource: {dump: .}\nrules: rule.conf\n"
		if strings.Contains(string(rules), "MAP_NAMES") {
			yaml += "lookups: {files: {cities: cities.csv}}"
		}
		s, err := settings.Parse(filepath.Join(dir, "redoflow.yaml"), yaml)
		must(t, err)
		var out strings.Builder
		if report, err := transform.Check(t.Context(), s, []*table.Definition{source}); err != nil {
			fmt.Fprintln(&out, err)
		} else {
			report.Write(&out)
			if failed := report.Preview(&out, source.Name, rows, 0); (failed != nil) != strings.Contains(out.String(), "fails:") {
				t.Errorf("the preview returned %v after printing:\n%s", failed, &out)
			}
		}
		wantParts(t, strings.ReplaceAll(out.String(), dir+string(filepath.Separator), ""), block[2])
		examples++
	}
	if examples < 3 {
		t.Errorf("found only %d examples", examples)
	}
}
