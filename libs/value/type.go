package value

import "fmt"

// Base is an Oracle column type without its sizes.
type Base uint8

// The column types.
const (
	// Unsupported is any type whose values cannot be captured; Type.Foreign names it.
	Unsupported Base = iota
	Number
	Float
	BinaryFloat
	BinaryDouble
	Varchar2
	NVarchar2
	Char
	NChar
	Date
	Timestamp
	TimestampTZ
	TimestampLocalTZ
	IntervalYM
	IntervalDS
	Raw
	Long
	LongRaw
	Clob
	NClob
	Blob
	RowID
	URowID
	XMLType
	JSON
	Boolean
)

var bases = [...]struct {
	name string
	kind Kind
}{
	Unsupported:      {"", KindAbsent},
	Number:           {"NUMBER", KindNumber},
	Float:            {"FLOAT", KindNumber},
	BinaryFloat:      {"BINARY_FLOAT", KindFloat32},
	BinaryDouble:     {"BINARY_DOUBLE", KindFloat64},
	Varchar2:         {"VARCHAR2", KindText},
	NVarchar2:        {"NVARCHAR2", KindText},
	Char:             {"CHAR", KindText},
	NChar:            {"NCHAR", KindText},
	Date:             {"DATE", KindTime},
	Timestamp:        {"TIMESTAMP", KindTime},
	TimestampTZ:      {"TIMESTAMP WITH TIME ZONE", KindZonedTime},
	TimestampLocalTZ: {"TIMESTAMP WITH LOCAL TIME ZONE", KindTime},
	IntervalYM:       {"INTERVAL YEAR TO MONTH", KindYearMonth},
	IntervalDS:       {"INTERVAL DAY TO SECOND", KindDaySecond},
	Raw:              {"RAW", KindBytes},
	Long:             {"LONG", KindText},
	LongRaw:          {"LONG RAW", KindBytes},
	Clob:             {"CLOB", KindText},
	NClob:            {"NCLOB", KindText},
	Blob:             {"BLOB", KindBytes},
	RowID:            {"ROWID", KindText},
	URowID:           {"UROWID", KindText},
	XMLType:          {"XMLTYPE", KindText},
	JSON:             {"JSON", KindText},
	Boolean:          {"BOOLEAN", KindBool},
}

// Type is a column's declared type. Types compare with ==.
type Type struct {
	Base Base
	// Precision is the digits of a NUMBER (0 if unconstrained), the bits of a
	// FLOAT, or the digits of an interval's leading field.
	Precision int
	// Scale is the scale of a NUMBER, or the digits of a second's fraction.
	Scale int
	// Length is the size of text and RAW types.
	Length int
	// InCharacters says that the Length of a VARCHAR2 or CHAR counts characters, not bytes.
	InCharacters bool
	// Foreign is the name of an Unsupported type.
	Foreign string
}

// Kind returns the kind of the type's values, NULL apart.
func (t Type) Kind() Kind { return bases[t.Base].kind }

// IsPadded reports whether the type's values are padded with blanks, and compare as if they were not.
func (t Type) IsPadded() bool { return t.Base == Char || t.Base == NChar }

// IsLOB reports whether the redo writes the type's values apart from their row.
func (t Type) IsLOB() bool { return t.Base == Clob || t.Base == NClob || t.Base == Blob }

// IsUnbounded reports whether the type's values have no declared size. Oracle leaves
// such columns out of before-images.
func (t Type) IsUnbounded() bool {
	return t.IsLOB() || t.Base == Long || t.Base == LongRaw || t.Base == XMLType || t.Base == JSON
}

// String spells the type as Oracle does, with every size written out. ParseType reads it back.
func (t Type) String() string {
	name := bases[t.Base].name
	switch t.Base {
	case Unsupported:
		return t.Foreign
	case Number:
		if t.Precision != 0 {
			return fmt.Sprintf("NUMBER(%d,%d)", t.Precision, t.Scale)
		}
	case Float:
		return fmt.Sprintf("FLOAT(%d)", t.Precision)
	case Varchar2, NVarchar2, Char, NChar, Raw, URowID:
		if t.InCharacters {
			return fmt.Sprintf("%s(%d CHAR)", name, t.Length)
		}
		return fmt.Sprintf("%s(%d)", name, t.Length)
	case Timestamp, TimestampTZ, TimestampLocalTZ:
		return fmt.Sprintf("TIMESTAMP(%d)%s", t.Scale, name[len("TIMESTAMP"):])
	case IntervalYM:
		return fmt.Sprintf("INTERVAL YEAR(%d) TO MONTH", t.Precision)
	case IntervalDS:
		return fmt.Sprintf("INTERVAL DAY(%d) TO SECOND(%d)", t.Precision, t.Scale)
	}
	return name
}
