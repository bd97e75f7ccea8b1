// Package datum writes a value, given as canonical text, in each of the forms that Oracle shows it in.
package datum

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/redoflow/redoflow/libs/oracle/statement"
	"github.com/redoflow/redoflow/libs/value"
)

// IsNational reports whether a type's text is stored in UTF-16.
func IsNational(t value.Type) bool {
	return t.Base == value.NChar || t.Base == value.NVarchar2 || t.Base == value.NClob
}

// Literal returns a value as SQL_REDO holds it.
func Literal(t value.Type, text string) string {
	if text == "" {
		return "NULL"
	}
	switch t.Kind() {
	case value.KindNumber:
		return "'" + printNumber(text) + "'"
	case value.KindFloat32:
		return "'" + printFloat(parse(t, text).Float(), 8) + "'"
	case value.KindFloat64:
		return "'" + printFloat(parse(t, text).Float(), 16) + "'"
	case value.KindBytes:
		return "HEXTORAW('" + strings.ToLower(text) + "')"
	}
	switch {
	case t.Base == value.Date:
		return "TO_DATE('" + ToChar(t, text) + "', '" + statement.DateFormat + "')"
	case printers[t.Base] != "":
		return printers[t.Base] + "('" + ToChar(t, text) + "')"
	case IsNational(t):
		return unistr(text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

var printers = map[value.Base]string{
	value.Timestamp: "TO_TIMESTAMP", value.TimestampTZ: "TO_TIMESTAMP_TZ", value.TimestampLocalTZ: "TO_TIMESTAMP_TZ",
	value.IntervalYM: "TO_YMINTERVAL", value.IntervalDS: "TO_DSINTERVAL",
}

// printNumber leaves out the zero before the point, and uses an exponent past 64 characters.
func printNumber(text string) string {
	const widest = 64
	magnitude, negative := strings.CutPrefix(text, "-")
	if strings.HasPrefix(magnitude, "0.") {
		magnitude = magnitude[1:]
	}
	if len(magnitude) > widest {
		digits, point := significant(magnitude)
		magnitude = fmt.Sprintf("%s.%s%sE%+03d", digits[:1], digits[1:], strings.Repeat("0", max(58-len(digits), 0)), point-1)
	}
	if negative {
		return "-" + magnitude
	}
	return magnitude
}

// significant writes a magnitude as 0.digits times ten to the power of point.
func significant(magnitude string) (digits string, point int) {
	whole, fraction, _ := strings.Cut(magnitude, ".")
	digits = strings.TrimLeft(whole+fraction, "0")
	return strings.TrimRight(digits, "0"), len(digits) - len(fraction)
}

func printFloat(f float64, decimals int) string {
	switch {
	case math.IsNaN(f):
		return "Nan"
	case f == 0 || math.IsInf(f, 0):
		return strings.TrimPrefix(fmt.Sprint(f), "+")
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', decimals, 64), "E")
	return mantissa + "E" + exponent[:1] + padLeft(exponent[1:], 3)
}

func unistr(text string) string {
	escaped := []byte("UNISTR('")
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit == '\'':
			escaped = append(escaped, "''"...)
		case unit == '\\' || unit >= 0x7f:
			escaped = fmt.Appendf(escaped, `\%04X`, unit)
		default:
			escaped = append(escaped, byte(unit))
		}
	}
	return string(escaped) + "')"
}

// ToChar returns a time or an interval as a session with redoflow's formats prints it.
func ToChar(t value.Type, text string) string {
	switch t.Base {
	case value.IntervalYM:
		years, months, _ := strings.Cut(text[1:], "-")
		return text[:1] + padLeft(years, t.Precision) + "-" + months
	case value.IntervalDS:
		days, clock, _ := strings.Cut(text[1:], " ")
		return text[:1] + padLeft(days, t.Precision) + " " + withFraction(clock, t.Scale)
	}
	if text[0] != '-' {
		text = " " + text
	}
	switch t.Base {
	case value.Date:
		return text
	case value.TimestampTZ:
		zone := strings.LastIndexByte(text, ' ')
		return withFraction(text[:zone], 9) + text[zone:]
	}
	return withFraction(text, 9)
}

func padLeft(digits string, width int) string {
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}

func withFraction(clock string, digits int) string {
	if digits == 0 {
		return clock
	}
	whole, fraction, _ := strings.Cut(clock, ".")
	return whole + "." + (fraction + "000000000")[:digits]
}

// Native returns a value other than text in go-ora's Go type, with the losses that go-ora has.
func Native(t value.Type, text string) any {
	switch t.Kind() {
	case value.KindFloat32:
		return float32(parse(t, text).Float())
	case value.KindFloat64:
		return parse(t, text).Float()
	case value.KindBytes:
		return []byte(Unhex(text))
	case value.KindTime:
		return parse(t, text).Civil().In(time.UTC)
	case value.KindZonedTime:
		return instant(parse(t, text))
	case value.KindYearMonth, value.KindDaySecond:
		return ToChar(value.Type{Base: t.Base, Precision: 2, Scale: 6}, text)
	}
	return text
}

// DriverName returns go-ora's name for a type.
func DriverName(t value.Type) string { return cmp.Or(driverNames[t.Base], "NCHAR") }

var driverNames = map[value.Base]string{
	value.Number: "NUMBER", value.Float: "NUMBER", value.BinaryFloat: "IBFloat", value.BinaryDouble: "IBDouble",
	value.Char: "CHAR", value.NChar: "CHAR", value.Date: "DATE", value.Timestamp: "TimeStampDTY", value.TimestampTZ: "TimeStampTZ_DTY",
	value.TimestampLocalTZ: "TimeStampLTZ_DTY", value.IntervalYM: "IntervalYM_DTY", value.IntervalDS: "IntervalDS_DTY",
	value.Raw: "RAW", value.Blob: "LongRaw", value.Clob: "LongVarChar", value.NClob: "LongVarChar",
}

// Unhex returns the bytes of a RAW or BLOB value.
func Unhex(text string) string { return string(must(hex.DecodeString(text))) }

func instant(v value.Value) time.Time { return v.Civil().In(time.FixedZone("", v.OffsetMinutes()*60)) }

func parse(t value.Type, text string) value.Value { return must(value.Parse(t.Kind(), text)) }

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}
