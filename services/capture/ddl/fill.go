package ddl

import "github.com/redoflow/redoflow/libs/value"

// constantValue returns what a default puts into a column of that type, if its text alone tells.
func constantValue(sql string, tokens []token, typeName, _ string) (value.Value, bool) {
	t, _ := value.ParseType(typeName)
	text := sql[tokens[0].start:tokens[len(tokens)-1].end]
	if len(tokens) == 1 && tokens[0].is("NULL") {
		return value.Null(), true
	}
	if len(tokens) == 1 && tokens[0].kind == stringToken && t.Base == value.Varchar2 {
		return value.Text(tokens[0].text), true
	}
	number, err := value.ParseNumber(text)
	if _, fraction := number.Digits(); err != nil || t.Base != value.Number || fraction > t.Scale {
		return value.Null(), false
	}
	return number, true
}

// refill returns a column's fill after its type has changed.
func refill(fill, oldType, newType, _ string) string {
	from, _ := value.ParseType(oldType)
	if to, _ := value.ParseType(newType); to.Kind() != from.Kind() {
		return ""
	}
	return fill
}
