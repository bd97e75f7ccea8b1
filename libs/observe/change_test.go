package observe

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

func ordersDefinition(t *testing.T) *table.Definition {
	def := &table.Definition{Name: orders, Generation: 1, Key: []int{0}}
	for i, column := range [][2]string{{"ID", "NUMBER(9)"}, {"CITY", "VARCHAR2(400)"}, {"NOTE", "VARCHAR2(400)"}} {
		declared, err := value.ParseType(column[1])
		if err != nil {
			t.Fatal(err)
		}
		def.Columns = append(def.Columns, table.Column{ID: i + 1, Name: column[0], Type: declared})
	}
	return def
}

func TestDescribeChange(t *testing.T) {
	keyed, keyless := ordersDefinition(t), ordersDefinition(t)
	keyless.Key = nil
	old := table.Row{value.Int(7), value.Text("兰州"), value.Null()}
	edited := table.Row{value.Int(7), value.Text("兰州"), value.Text("a\n\x1b[2J")}
	long := table.Row{value.Int(7), value.Null(), value.Text(strings.Repeat("兰", 300))}
	for _, c := range []struct {
		def   *table.Definition
		event table.Event
		want  string
	}{
		{keyed, table.Event{Op: table.Read, After: old}, `snapshot  ID=7  CITY="兰州"  NOTE=NULL`},
		{keyed, table.Event{Op: table.Delete, Before: old}, `delete    ID=7  CITY="兰州"  NOTE=NULL`},
		{keyed, table.Event{Op: table.Update, Before: old, After: edited}, `update    ID=7  NOTE: NULL -> "a\n\x1b[2J"`},
		{keyless, table.Event{Op: table.Update, Before: edited, After: old}, `update    ID=7  CITY="兰州"  NOTE: "a\n\x1b[2J" -> NULL`},
		{keyed, table.Event{Op: table.Insert, After: long}, `insert    ID=7  CITY=NULL  NOTE="` + strings.Repeat("兰", 200) + `"... (300 characters)`},
		{keyed, table.Event{Op: table.Truncate}, `truncate`},
	} {
		c.event.Committed = table.InstantOf(noon)
		if got, want := DescribeChange(c.def, &c.event, time.FixedZone("", 8*3600)), "2026-03-01 20:00:00  "+c.want; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestChangeOf(t *testing.T) {
	event := table.Event{Op: table.Insert, After: table.Row{value.Int(7), value.Text("x"), value.Null()}, Committed: table.InstantOf(noon), SCN: 9}
	got, err := json.Marshal(ChangeOf(ordersDefinition(t), &event, time.UTC))
	want := `{"op":"insert","table":"CRM.ORDERS","before":null,"after":{"CITY":"x","ID":"7","NOTE":null},"committed":"2026-03-01T12:00:00Z","scn":"9","position":"a.a.a.a.a.a.a"}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
