package settings_test

import (
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/table"
)

func TestSectionsThatMatchNoTableGetAWarning(t *testing.T) {
	sources, targets := []table.Name{{Owner: "CRM", Table: "CUSTOMERS"}}, []table.Name{{Owner: "DW", Table: "PEOPLE"}}
	for more, want := range map[string]string{
		"tables: {crm.*: {exclude_columns: [A]}}":                    "",
		"tables: {DW.PEOPLE: {on_error: dead-letter}}":               "",
		"tables: {DW.PEOPLE: {exclude_columns: [A]}}":                "r.yaml:3: tables.DW.PEOPLE: has no effect",
		"tables: {CRM.CUSTOMER: {exclude_columns: [A]}}":             "did you mean CRM.CUSTOMERS?",
		"mirror: {dsn: x, tables: {DW.PEOPLE: {mode: history}}}":     "",
		"mirror: {dsn: x, tables: {CRM.CUSTOMERS: {mode: history}}}": "as it is after the rules",
	} {
		s, err := settings.Parse("r.yaml", minimal+more)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(s.Unmatched(sources, targets), "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", more, got, want)
		}
	}
}
