package rules_test

import (
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/rules"
	"github.com/redoflow/redoflow/libs/table"
)

// change reads an event as describe writes it.
func change(def *table.Definition, spelled string) *table.Event {
	before, after, _ := strings.Cut(spelled[2:], ">")
	return &table.Event{Op: table.Op(spelled[0]), Before: row(def, before), After: row(def, after), Position: table.Position{Epoch: 1}}
}

// wantEvents compares the output for each event; a ! follows it if there was a fault.
func wantEvents(t *testing.T, plan *rules.Plan, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		events, fault := plan.Apply(nil, change(plan.Source, c[0]), new(table.Rows))
		got := describe(events)
		if fault != nil {
			got += "!"
		}
		if got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestUpdatesAcrossAFilter(t *testing.T) {
	wantEvents(t, compile(t, peopleTable(), "COL_MAP_1=FNAME,LNAME:NAME[FNAME||LNAME]", "ROW_FILTER_1=AGE>20", "ROW_FILTER_2=FNAME='x'"), [][2]string{
		{"u 1,a,b,5>1,a,c,5", "u 1,5,ab>1,5,ac"},
		{"u 1,a,b,30>1,a,b,5", "c >1,5,ab"},
		{"u 1,a,b,5>1,a,b,30", "d 1,5,ab>"},
		{"u 1,a,b,30>1,a,c,30", ""},
		{"u 1,a,b,30>1,x,b,5", ""},
		{"d 1,a,b,30>", ""},
		{"d 1,a,b,5>", "d 1,5,ab>"},
		{"c >1,,b,", "c >1,,b"},
		{"r >1,a,b,20", "r >1,20,ab"},
		{"r >1,a,b,21", ""},
		{"t >", "t >"},
	})
}

func TestAChangedTargetKeyIsADeleteAndAnInsert(t *testing.T) {
	plan := compile(t, peopleTable(), "DT_KEY=LNAME")
	events, _ := plan.Apply(nil, change(plan.Source, "u 1,a,b,5>1,a,c,5"), new(table.Rows))
	if describe(events) != "d 1,a,b,5>; c >1,a,c,5" || !events[1].Position.After(events[0].Position) {
		t.Errorf("got %+v", events)
	}
}

func TestAFilterThatMayChangeItsMindLeavesNoRowBehind(t *testing.T) {
	const unknown = "ROW_FILTER_1=SUBSTITUTE(FNAME,'codes',FNAME)='x'"
	wantEvents(t, compile(t, peopleTable(), unknown, "ROW_FILTER_2=AGE>20"), [][2]string{
		{"d 1,x,b,5>", "d 1,x,b,5>"},
		{"u 1,x,b,5>1,x,c,5", "d 1,x,b,5>"},
		{"u 1,x,b,5>1,a,b,5", "c >1,a,b,5"},
		{"u 1,a,b,5>1,a,c,5", "u 1,a,b,5>1,a,c,5"},
		{"d 1,x,secret,30>", ""},
		{"c >1,x,b,5", ""},
	})
	wantEvents(t, compile(t, peopleTable(), unknown, "COL_MAP_1=ID:"), [][2]string{{"u 1,x,b,5>1,a,b,5", "d x,b,5>; c >a,b,5"}})
}

func TestFailingRows(t *testing.T) {
	plan := compile(t, peopleTable(), "DT_TNAME=OUT", "COL_MAP_1=FNAME,LNAME,AGE:X(NUMBER(3,1))[10/AGE]", "ROW_FILTER_1=TO_NUMBER(LNAME)>5", "ROW_FILTER_2=FNAME='x'")
	wantEvents(t, plan, [][2]string{
		{"c >1,a,1,3", "c >1,3.3"},
		{"c >1,a,1,0", "!"},
		{"c >1,a,word,1", "!"},
		{"c >1,x,word,0", ""},
		{"u 1,a,1,1>1,a,1,0", "d 1,10>!"},
		{"u 1,a,1,0>1,a,1,1", "c >1,10"},
		{"d 1,a,1,0>", "!"},
	})
	_, fault := plan.Apply(nil, change(plan.Source, "c >7,a,1,0"), new(table.Rows))
	for _, part := range []string{"APP.OUT, row ID=7, column X, position ", "rule.conf:9:", "zero", "dead-letter"} {
		if !strings.Contains(fault.Error(), part) {
			t.Errorf("%q is not in: %v", part, fault)
		}
	}
	wantEvents(t, compile(t, peopleTable(), "COL_MAP_1=ID,AGE,FNAME:", "COL_MAP_2=LNAME:L(VARCHAR2(2))"), [][2]string{{"u 1,a,long,1>1,a,ok,1", "c >ok!"}})
}

func BenchmarkApply(b *testing.B) {
	file, err := newProject(b, "").load(b, peopleRule("COL_MAP_1=FNAME,LNAME:NAME(VARCHAR2(30))[FNAME||' '||LNAME]", "COL_MAP_2=ID:K(VARCHAR2(10))", "ROW_FILTER_1=AGE>20"))
	must(b, err)
	plan, err := file.Compile(peopleTable(), people)
	must(b, err)
	event, events := change(plan.Source, "u 123456,Ana,Silva,5>123456,Ana,Costa,6"), make([]table.Event, 0, 2)
	var rows table.Rows
	b.ReportAllocs()
	for b.Loop() {
		rows.Reset()
		if made, _ := plan.Apply(events, event, &rows); len(made) != 1 {
			b.Fatal(describe(made))
		}
	}
}
