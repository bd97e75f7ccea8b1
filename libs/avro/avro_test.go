package avro_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/linkedin/goavro/v2"
	"pgregory.net/rapid"

	"github.com/redoflow/redoflow/libs/avro"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func define(types ...string) *table.Definition {
	def := &table.Definition{Name: table.Name{Owner: "CRM", Table: "T"}, Key: []int{0}}
	for i, text := range types {
		def.Columns = append(def.Columns, table.Column{ID: i + 1, Name: fmt.Sprint("C", i), Type: must(value.ParseType(text))})
	}
	return def
}

func insert(def *table.Definition, texts ...string) *table.Event {
	event := &table.Event{Op: table.Insert, Cut: 2000, Committed: 1000, SCN: 1 << 63, Transaction: "0A001B00"}
	for i, text := range texts {
		event.After = append(event.After, must(value.Parse(def.Columns[i].Type.Kind(), text)))
	}
	return event
}

// roundTrip reads an event back through its schema alone, and returns what goavro makes of it.
func roundTrip(t rapid.TB, codec *avro.Codec, event *table.Event) map[string]any {
	t.Helper()
	encoded, err := codec.AppendValue(nil, event, 3000)
	if err != nil {
		t.Fatal(err)
	}
	schema := must(codec.ValueSchema())
	var read table.Event
	if err := must(avro.ParseSchema(schema)).ReadValue(encoded, &read, new(table.Rows)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(*event, read, cmp.Comparer(func(a, b value.Value) bool { return a == b })); diff != "" {
		t.Fatal(diff)
	}
	native, rest, err := must(goavro.NewCodec(schema)).NativeFromBinary(encoded)
	if err != nil || len(rest) > 0 {
		t.Fatalf("goavro: %v, %d bytes left", err, len(rest))
	}
	return native.(map[string]any)
}

func only(union any) any {
	for _, v := range union.(map[string]any) {
		return v
	}
	return nil
}

func TestEachTypeReadsRightInAnotherLibrary(t *testing.T) {
	for _, c := range [][3]string{
		{"NUMBER(9)", "-999999999", "-999999999"},
		{"NUMBER(18)", "999999999999999999", "999999999999999999"},
		{"NUMBER(5,-2)", "9999900", "9999900"},
		{"NUMBER(38)", "-" + strings.Repeat("9", 38), "-" + strings.Repeat("9", 38) + "/1"},
		{"NUMBER(10,2)", "-1.28", "-32/25"},
		{"NUMBER(10,2)", "1.28", "32/25"},
		{"NUMBER(10,2)", "0", "0/1"},
		{"NUMBER(2,5)", "0.00099", "99/100000"},
		{"NUMBER(38,20)", "1.5", "3/2"},
		{"NUMBER", "-2.56", "map[scale:2 value:[255 0]]"},
		{"FLOAT(126)", "1E-130", "map[scale:130 value:[1]]"},
		{"BINARY_FLOAT", "0.1", "0.1"},
		{"BINARY_DOUBLE", "-Inf", "-Inf"},
		{"VARCHAR2(10)", "中|文", "中|文"},
		{"RAW(10)", "00FF", "[0 255]"},
		{"BOOLEAN", "TRUE", "true"},
		{"DATE", "1969-12-31 23:59:59", "-1000"},
		{"DATE", "-4712-01-01 00:00:00", "-210863520000000"},
		{"TIMESTAMP(6)", "1969-12-31 23:59:59.999999", "-1"},
		{"TIMESTAMP(6)", "9999-12-31 23:59:59.999999", "253402300799999999"},
		{"TIMESTAMP(9)", "9999-12-31 23:59:59.123456789", "9999-12-31 23:59:59.123456789"},
		{"TIMESTAMP(6) WITH TIME ZONE", "2026-03-01 08:00:00.5 -03:30", "2026-03-01T08:00:00.5-03:30"},
		{"TIMESTAMP(6) WITH LOCAL TIME ZONE", "2026-03-01 08:00:00", "2026-03-01T08:00:00Z"},
		{"INTERVAL YEAR(2) TO MONTH", "-1-02", "-1-02"},
		{"INTERVAL DAY(2) TO SECOND(6)", "+4 05:12:10.222", "+4 05:12:10.222"},
	} {
		def := define(c[0], c[0])
		envelope := roundTrip(t, must(avro.NewCodec("crm", def, nil)), insert(def, c[1], ""))
		after := only(envelope["after"]).(map[string]any)
		if got := fmt.Sprint(only(after["C0"])); got != c[2] || after["C1"] != nil {
			t.Errorf("%s %s reads as %s and %v, want %s and null", c[0], c[1], got, after["C1"], c[2])
		}
	}
}

func TestDecimalsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scale := rapid.IntRange(1, 37).Draw(t, "scale")
		text := rapid.StringMatching(fmt.Sprintf(`-?[0-9]{1,%d}\.[0-9]{1,%d}`, 38-scale, scale)).Draw(t, "number")
		def := define(fmt.Sprintf("NUMBER(38,%d)", scale), "NUMBER")
		after := only(roundTrip(t, must(avro.NewCodec("crm", def, nil)), insert(def, text, text))["after"]).(map[string]any)
		if want, _ := new(big.Rat).SetString(text); want.Cmp(only(after["C0"]).(*big.Rat)) != 0 {
			t.Fatalf("%s reads as %v", text, after["C0"])
		}
	})
}

func TestAValueThatWouldBendIsRefusedUnlessPublishedAsText(t *testing.T) {
	for _, c := range [][2]string{
		{"NUMBER(5,2)", "1.239"}, {"NUMBER(5,2)", "1000"}, {"NUMBER(9)", "0.5"}, {"NUMBER(9)", "3000000000"},
		{"DATE", "1500-02-29 00:00:00"}, {"TIMESTAMP(3)", "2026-01-01 00:00:00.0001"},
	} {
		def := define("NUMBER(9)", c[0])
		_, err := must(avro.NewCodec("crm", def, nil)).AppendValue(nil, insert(def, "7", c[1]), 0)
		if fault := table.AsFault(err); fault == nil || fault.Column != "C1" || fault.Key != "C0=7" || !strings.Contains(fault.Remedy, "text_columns") {
			t.Errorf("%s %s: %v", c[0], c[1], err)
		}
		roundTrip(t, must(avro.NewCodec("crm", def, []string{"c1"})), insert(def, "7", c[1]))
	}
}

func TestForbiddenNamesStayApart(t *testing.T) {
	def := define("NUMBER", "NUMBER", "NUMBER", "NUMBER", "NUMBER")
	def.Name = table.Name{Owner: "1 a.b", Table: "客户$"}
	for i, name := range []string{"A$", "A_u0024", "1", "名", "a.b"} {
		def.Columns[i].Name = name
	}
	codec := must(avro.NewCodec("my-crm", def, nil))
	after := only(roundTrip(t, codec, insert(def, "1", "2", "3", "4", "5"))["after"]).(map[string]any)
	for _, name := range []string{"A_u0024_1", "A_u0024", "_u0031", "_u540d", "a_u002eb"} {
		if after[name] == nil {
			t.Errorf("no field %s in %v", name, after)
		}
	}
	key, rest, err := must(goavro.NewCodec(must(codec.KeySchema()))).NativeFromBinary(must(codec.AppendKey(nil, insert(def, "1", "2", "3", "4", "5"))))
	if err != nil || len(rest) > 0 || len(key.(map[string]any)) != 1 {
		t.Errorf("key: %v, %v", key, err)
	}
}

func TestANewerOrForeignSchemaIsRefused(t *testing.T) {
	schema := must(must(avro.NewCodec("crm", define("NUMBER"), nil)).ValueSchema())
	for text, want := range map[string]string{
		strings.Replace(schema, `{\"format\":1`, `{\"format\":2`, 1): "upgrade redoflow",
		`"string"`: "not one that redoflow wrote",
	} {
		if _, err := avro.ParseSchema(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func wideUpdate() (*avro.Codec, *table.Event) {
	def := define("NUMBER(12)", "NUMBER", "NUMBER(10,2)", "VARCHAR2(99)", "VARCHAR2(99)", "DATE", "TIMESTAMP(6)",
		"TIMESTAMP(6) WITH TIME ZONE", "RAW(9)", "BINARY_DOUBLE", "NUMBER(38)", "INTERVAL DAY(2) TO SECOND(6)")
	event := insert(def, "123456", "0.25", "99.9", "a customer's name", "", "2026-03-01 08:00:00", "2026-03-01 08:00:00.25",
		"2026-03-01 08:00:00 +08:00", "CAFE", "1.5", "42", "+1 00:00:00")
	event.Op, event.Before = table.Update, event.After
	return must(avro.NewCodec("crm", def, nil)), event
}

func FuzzReadValue(f *testing.F) {
	codec, event := wideUpdate()
	f.Add(must(codec.AppendValue(nil, event, 1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var read table.Event
		if codec.ReadValue(data, &read, new(table.Rows)) != nil {
			return
		}
		// Another writer may have stored more digits than the column has.
		if _, err := codec.AppendValue(nil, &read, 1); err == nil {
			roundTrip(t, codec, &read)
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	codec, event := wideUpdate()
	encoded := must(codec.AppendValue(nil, event, 1))
	b.Run("write", func(b *testing.B) {
		b.ReportAllocs()
		for buffer := []byte(nil); b.Loop(); {
			buffer, _ = codec.AppendValue(buffer[:0], event, 1)
		}
	})
	b.Run("read", func(b *testing.B) {
		b.ReportAllocs()
		var rows table.Rows
		for read := new(table.Event); b.Loop(); {
			_ = codec.ReadValue(encoded, read, &rows)
		}
	})
}
