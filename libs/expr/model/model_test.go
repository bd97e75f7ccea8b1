package model_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/redoflow/redoflow/libs/expr/calendar"
	"github.com/redoflow/redoflow/libs/expr/decimal"
	"github.com/redoflow/redoflow/libs/expr/model"
	"github.com/redoflow/redoflow/libs/value"
)

var (
	now       = time.Date(2026, 3, 15, 10, 20, 30, 0, time.UTC)
	zonedType = value.Type{Base: value.TimestampTZ, Scale: 9}

	wholeDatetimeModels = []string{
		"YYYY-MM-DD HH24:MI:SS.FF TZR", "YYYYMMDDHH24MISSFF9TZHTZM", "J SSSSSXFF TZH:TZM", "FMDay, Month DD, Y,YYY HH:MI:SS A.M. FF TZR",
		`FXDD-MON-SYYYY"T"HH24 MI SS FF TZR`, "YYYY AD DDD D HH12 PM MI SS FF TZH TZM", "DD RM YYYY SSSSS FF TZR",
	}
	wholeNumberModels = []string{"9,999,999.99", "FM0000000D00MI", "S9G999G999D99", "$9999999.99PR", "9999999.99S", "L9999999.99", "9.99999999EEEE", "9999999.99C"}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestDatetimesReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	first, last := calendar.FirstOf(1, 1), calendar.FirstOf(9999, 12)
	for _, format := range wholeDatetimeModels {
		m := must(model.ParseDatetime(format))
		formatter, reader := must(m.Formatter(zonedType)), must(m.Reader(zonedType.Base))
		for range 1000 {
			c := must(calendar.Add(calendar.FromDay(first+r.IntN(last-first)), r.Int64N(calendar.SecondsPerDay), r.Int64N(1e9)))
			v := value.ZonedTime(c, r.IntN(100)*15-720)
			text := string(formatter.Append(nil, v))
			if back, err := reader.Read(text, now); back != v {
				t.Fatalf("%s in %s is %q, which reads as %s, %v", v, format, text, back, err)
			}
		}
	}
}

func TestNumbersReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for _, format := range wholeNumberModels {
		m := must(model.American.Number(format))
		for range 1000 {
			v := value.Decimal((r.Int64N(2e9-1)-1e9+1)>>r.IntN(32), 2)
			text := string(m.Append(nil, v))
			if back, err := m.Read(text); back != v {
				t.Fatalf("%s in %s is %q, which reads as %s, %v", v, format, text, back, err)
			}
		}
	}
}

func FuzzDatetime(f *testing.F) {
	for _, format := range append(wholeDatetimeModels, "DL DS TS", "Year DdSpth JSP IYYY-IW", "RR-MON-DD") {
		f.Add(format, "2024-03-05 10:20:30.5 +08:00", "NLS_DATE_LANGUAGE = ENGLISH", uint32(2460375))
	}
	f.Fuzz(func(t *testing.T, format, text, settings string, day uint32) {
		nls, err := model.ParseNLS(settings)
		if err != nil {
			nls = model.American
		}
		m, err := nls.Datetime(format)
		if err != nil {
			return
		}
		if c, err := calendar.FromSeconds(int64(day) * (calendar.SecondsPerDay - 1)); err == nil {
			formatter := m.LenientFormatter(zonedType)
			if written := formatter.Append(nil, value.ZonedTime(c, -210)); len(written) > formatter.Width() {
				t.Errorf("%q is wider than %d", written, formatter.Width())
			}
		}
		if reader, err := m.Reader(zonedType.Base); err == nil {
			if v, err := reader.Read(text, now); err == nil && v.Civil().Validate() != nil {
				t.Errorf("read %s", v)
			}
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, format := range append(wholeNumberModels, "0XXX", "RN", "TME", "B99V99", "9L99") {
		f.Add(format, "-1234.5", "NLS_NUMERIC_CHARACTERS = ',.' NLS_CURRENCY = '元'")
	}
	f.Fuzz(func(t *testing.T, format, text, settings string) {
		nls, err := model.ParseNLS(settings)
		if err != nil {
			nls = model.American
		}
		m, err := nls.Number(format)
		if err != nil {
			return
		}
		if v, err := decimal.Parse(text); err == nil && !v.IsNull() {
			if written := m.Append(nil, v); len(written) > m.Width() {
				t.Errorf("%q is wider than %d", written, m.Width())
			}
		}
		if m.Readable() == nil {
			if v, err := m.Read(text); err == nil && v.Kind() != value.KindNumber {
				t.Errorf("read %s", v)
			}
		}
	})
}
