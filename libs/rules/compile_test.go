package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

func TestColumnsAndKeys(t *testing.T) {
	const names = "COL_MAP_9=FNAME,LNAME:"
	for _, c := range []struct {
		lines []string
		want  string
	}{
		{[]string{names}, "*ID NUMBER(6,0); AGE NUMBER(3,0)"},
		{[]string{names, "COL_MAP_10=:B[AGE]", "COL_MAP_2=AGE:A"}, "*ID NUMBER(6,0); A NUMBER(3,0); B NUMBER(3,0)"},
		{[]string{names, "COL_MAP_1=:X[ID]"}, "*ID NUMBER(6,0); AGE NUMBER(3,0); X NUMBER(6,0)"},
		{[]string{names, "COL_MAP_1=ID,AGE:", "COL_MAP_2=:X[id]", "COL_MAP_3=:Y[ID]"}, "*X NUMBER(6,0); Y NUMBER(6,0)"},
		{[]string{names, "COL_MAP_1=AGE:X[ID]", "COL_MAP_2=ID:Y(VARCHAR2(9))[ID]"}, "X NUMBER(6,0); *Y VARCHAR2(9)"},
		{[]string{names, "COL_MAP_1=ID:X(NUMBER(4,-2))"}, "AGE NUMBER(3,0); ?X NUMBER(4,-2)"},
		{[]string{names, "COL_MAP_1=ID:ID[ID+1]"}, "AGE NUMBER(3,0); ID NUMBER"},
		{[]string{names, "DT_KEY=age"}, "ID NUMBER(6,0); ?AGE NUMBER(3,0)"},
		{[]string{names, "DT_KEY=AGE,ID"}, "*ID NUMBER(6,0); *AGE NUMBER(3,0)"},
		{[]string{names, `COL_MAP_1=AGE:"a:[b]"`}, "*ID NUMBER(6,0); a:[b] NUMBER(3,0)"},
		{[]string{names, "COL_MAP_1=AGE:X(TIMESTAMP(3) WITH TIME ZONE)[NULL]"}, "*ID NUMBER(6,0); X TIMESTAMP(3) WITH TIME ZONE"},
	} {
		if got := shape(compile(t, peopleTable(), c.lines...).Target); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.lines, got, c.want)
		}
	}
}

func TestIdsSurviveDDLAndChangedRules(t *testing.T) {
	id := func(def *table.Definition, name string) int { return def.Columns[def.Find(name)].ID }
	first := compile(t, peopleTable(), "COL_MAP_1=:FULL[FNAME||LNAME]", "COL_MAP_2=AGE:YEARS").Target
	altered := peopleTable()
	altered.Columns = append(altered.Columns, table.Column{ID: 5, Name: "CITY", Type: altered.Columns[1].Type})
	second := compile(t, altered, "COL_MAP_1=:NEW[1]", "COL_MAP_2=AGE:OLDNESS(NUMBER)", "COL_MAP_3=:FULL[LNAME||CITY]", "COL_MAP_4=LNAME:LNAME[UPPER(LNAME)]").Target
	for before, after := range map[string]string{"ID": "ID", "FULL": "FULL", "YEARS": "OLDNESS", "LNAME": "LNAME"} {
		if id(first, before) != id(second, after) {
			t.Errorf("%s had id %d, and %s has %d", before, id(first, before), after, id(second, after))
		}
	}
	if first.FindID(id(second, "NEW")) >= 0 || first.FindID(id(second, "CITY")) >= 0 {
		t.Errorf("a new column has an old id: %+v", second.Columns)
	}
	swapped := compile(t, peopleTable(), "COL_MAP_1=FNAME:LNAME", "COL_MAP_2=LNAME:FNAME[UPPER(LNAME)]").Target
	if id(swapped, "LNAME") != 2 || id(swapped, "FNAME") <= 4 {
		t.Errorf("got %+v", swapped.Columns)
	}
}

func TestFillsIndexesAndUnstableColumns(t *testing.T) {
	source := peopleTable()
	source.Columns[1].Fill, source.Columns[3].Fill = value.Text("n/a"), value.Int(7)
	source.Indexes = []table.Index{{Name: "BOTH", Columns: []int{3, 1}, Unique: true}, {Name: "LOST", Columns: []int{1, 2}}}
	plan := compile(t, source, "COL_MAP_1=AGE:A(CHAR(3))", "COL_MAP_2=LNAME:L[LNAME||AGE]", "COL_MAP_3=:SYS['crm']", "COL_MAP_4=:AT[SYSDATE]", "COL_MAP_5=:C[SUBSTITUTE(1,'codes','x')]")
	var got []string
	for _, c := range plan.Target.Columns {
		got = append(got, fmt.Sprintf("%s=%s/%v", c.Name, c.Fill, c.Unstable))
	}
	if want := "ID=/false FNAME=n/a/false A=7  /false L=/false SYS=crm/false AT=/true C=/true"; strings.Join(got, " ") != want {
		t.Errorf("got %s\nwant %s", strings.Join(got, " "), want)
	}
	if got := fmt.Sprint(plan.Target.Indexes, plan.ClockColumns()); got != "[{BOTH [2 1] false}] [5]" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyUnchangedRowsAreCopied(t *testing.T) {
	for line, want := range map[string]bool{
		"DT_TNAME=X": true, "COL_MAP_1=AGE:YEARS": true,
		"COL_MAP_1=AGE:": false, "COL_MAP_1=FNAME:F": false, "COL_MAP_1=AGE:AGE(NUMBER(2))": false, "ROW_FILTER_1=AGE>1": false, "DT_KEY=AGE": false,
	} {
		if compile(t, peopleTable(), line).Copies() != want {
			t.Errorf("%s: Copies is not %v", line, want)
		}
	}
}

func TestVersionChangesWithWhatRowsBecome(t *testing.T) {
	p := newProject(t, withCodes)
	version := func(codes string, lines ...string) string {
		p.write(t, "codes.csv", "K,V\n"+codes)
		file, err := p.load(t, peopleRule(lines...))
		must(t, err)
		_, err = file.LoadLookups(t.Context(), p.settings)
		must(t, err)
		return fmt.Sprint(file.Version(people))
	}
	const looks = "COL_MAP_1=:X[SUBSTITUTE(ID,'codes')]"
	if version("1,a\n2,b", looks) != version("2,b\n1,a\n1,a", "# note", "COL_MAP_7 = :x[ substitute( id , 'codes' ) ]") {
		t.Error("spelling or the order of a lookup's rows changed the version")
	}
	if version("1,a", "ROW_FILTER_1=AGE>1") != version("1,b", "ROW_FILTER_1=AGE>1") {
		t.Error("an unused lookup changed the version")
	}
	seen := map[string]bool{version("1,b", looks): true}
	for _, line := range []string{"", looks, "ROW_FILTER_1=AGE>1", "ROW_FILTER_1=AGE>2", "COL_MAP_1=AGE:", "COL_MAP_1=AGE:X", "COL_MAP_1=:X[AGE]", "COL_MAP_1=:X(NUMBER)[AGE]", "DT_KEY=AGE"} {
		if v := version("1,a", line); seen[v] {
			t.Errorf("%q has the version of another rule", line)
		} else {
			seen[v] = true
		}
	}
}

func TestDriftNamesAColumnThatDDLReplaced(t *testing.T) {
	replaced, widened := peopleTable(), peopleTable()
	replaced.Columns[3].ID, widened.Columns[3].Type.Precision = 9, 9
	for line, want := range map[string]string{"COL_MAP_1=:X[AGE+1]": "AGE", "COL_MAP_1=:X[AGE]": "AGE", "ROW_FILTER_1=AGE>1": "AGE", "COL_MAP_1=AGE:X": "", "COL_MAP_1=:X[ID+1]": ""} {
		if got := compile(t, replaced, line).Drift(peopleTable()); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
		if got := compile(t, widened, line).Drift(peopleTable()); got != "" {
			t.Errorf("%s: a wider column drifted", line)
		}
	}
}
