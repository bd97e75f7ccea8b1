package value_test

import (
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/redoflow/redoflow/libs/value"
)

var canonical = []struct {
	kind        value.Kind
	typed, want string
}{
	{value.KindNumber, ".50", "0.5"},
	{value.KindNumber, "-0.0", "0"},
	{value.KindNumber, "+1.2E+3", "1200"},
	{value.KindNumber, "1E-130", "0." + strings.Repeat("0", 129) + "1"},
	{value.KindNumber, "-9223372036854775808", "-9223372036854775808"},
	{value.KindFloat32, "0.1", "0.1"},
	{value.KindFloat64, "-0", "0"},
	{value.KindFloat64, "1e21", "1000000000000000000000"},
	{value.KindFloat64, "nan", "NaN"},
	{value.KindText, " a ", " a "},
	{value.KindBytes, "00ff", "00FF"},
	{value.KindTime, "1500-02-29", "1500-02-29 00:00:00"},
	{value.KindTime, "-4712-01-01T08:00:00.120000", "-4712-01-01 08:00:00.12"},
	{value.KindZonedTime, "2026-03-01 08:00:00 -00:30", "2026-03-01 08:00:00 -00:30"},
	{value.KindYearMonth, "-0000-02", "-0-02"},
	{value.KindDaySecond, "-00 00:00:00.500", "-0 00:00:00.5"},
	{value.KindBool, "true", "TRUE"},
}

func TestCanonicalText(t *testing.T) {
	for _, c := range canonical {
		if v, err := value.Parse(c.kind, c.typed); err != nil || v.String() != c.want {
			t.Errorf("%q reads as %q, %v; want %q", c.typed, v, err, c.want)
		}
	}
}

func TestMalformedTextIsRefused(t *testing.T) {
	for kind, texts := range map[value.Kind][]string{
		value.KindNumber:    {"1,5", "1 000", ".-5", "NaN", "1E126", "--1", "."},
		value.KindFloat64:   {"0x10", "1_0", "1e999"},
		value.KindText:      {"\xff"},
		value.KindBytes:     {"ABC"},
		value.KindTime:      {"01/02/2026", "1900-02-29", "0000-01-01", "2026-03-01 24:00:00", "2026-03-01 08:00:00 +08:00"},
		value.KindZonedTime: {"2026-03-01 08:00:00"},
		value.KindYearMonth: {"1-12"},
	} {
		for _, text := range texts {
			if v, err := value.Parse(kind, text); err == nil {
				t.Errorf("%q reads as %s", text, v)
			}
		}
	}
}

func TestNumbersAreExactAndHaveOneRepresentation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{1,22}(\.[0-9]{1,18})?`).Draw(t, "number")
		v, err := value.ParseNumber(text)
		scaled, _ := value.ParseNumber(text + "E0")
		want, _ := new(big.Rat).SetString(text)
		if got, _ := new(big.Rat).SetString(v.String()); err != nil || got.Cmp(want) != 0 || v != scaled {
			t.Fatalf("%s reads as %s and as %s: %v", text, v, scaled, err)
		}
	})
}

func TestTypesAreSpelledOut(t *testing.T) {
	for typed, want := range map[string]string{
		"int": "NUMBER(38,0)", "number(*,2)": "NUMBER(38,2)", "Number ( 5, -2 )": "NUMBER(5,-2)", "varchar(9 char)": "VARCHAR2(9 CHAR)",
		"timestamp with local time zone": "TIMESTAMP(6) WITH LOCAL TIME ZONE", "interval day to second(3)": "INTERVAL DAY(2) TO SECOND(3)",
	} {
		if got, err := value.ParseType(typed); err != nil || got.String() != want {
			t.Errorf("%s reads as %s, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"VARCHAR2", "NUMBER(39)", "DATE(3)", "CHAR(0)"} {
		if got, err := value.ParseType(typed); err == nil {
			t.Errorf("%s reads as %s", typed, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range canonical {
		f.Add(uint8(c.kind-value.KindNumber), c.typed)
	}
	f.Fuzz(func(t *testing.T, n uint8, text string) {
		if parsed, err := value.ParseType(text); err == nil && parsed.Base != value.Unsupported {
			if again, _ := value.ParseType(parsed.String()); again != parsed {
				t.Fatalf("type %q changes from %s to %s", text, parsed, again)
			}
		}
		kind := value.KindNumber + value.Kind(n)%(value.KindBool-value.KindAbsent)
		v, err := value.Parse(kind, text)
		if err != nil {
			return
		}
		again, err := value.Parse(kind, v.String())
		stored, rest, _ := value.ReadBinary(string(v.AppendBinary(nil)))
		if err != nil || again != v || stored != v || rest != "" {
			t.Fatalf("%q changes from %s to %s and %s: %v", text, v, again, stored, err)
		}
	})
}
