package redo

import (
	"strings"
	"unicode/utf8"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

// shortcut holds a column's text in LogMiner's exact spacing, which nearly all statements have and one comparison
// can skip. A shortcut reads nothing unless it gives what the tokens would.
type shortcut struct {
	andEquals, andIsNull string
	// kind is KindNull for a column whose values have no shortcut.
	kind value.Kind
}

func newShortcut(column *table.Column, skipped bool) shortcut {
	s := shortcut{andEquals: ` and "` + column.Name + `" = `, andIsNull: ` and "` + column.Name + `" IS NULL`}
	if !skipped && column.Type.Base != value.Unsupported {
		s.kind = column.Type.Kind()
	}
	return s
}

// endsValue reports whether rest cannot continue the value before it.
func endsValue(rest string) bool {
	return rest == "" || rest[0] == ',' || rest[0] == ')' || rest[0] == ';' || len(rest) > 1 && rest[0] == ' ' && isLetter(rest[1])
}

// usualValue reads a plain number, text, DATE or NULL.
func (p *parser) usualValue(kind value.Kind, into *value.Value) bool {
	const dateStart, dateSize, dateEnd = "TO_DATE('", len("2026-03-01 08:00:00"), "', '" + dateFormat + "')"
	rest := p.rest
	var read value.Value
	var err error
	switch {
	case len(rest) < 2 || kind == value.KindNull:
		return false
	case rest[0] == '\'':
		end, seen := 1, byte(0)
		for ; end < len(rest) && rest[end] != '\''; end++ {
			seen |= rest[end]
		}
		switch text := rest[1:end]; {
		case end == len(rest):
			return false
		case kind == value.KindNumber:
			read, err = value.ParseNumber(text)
		case kind == value.KindText && (seen < utf8.RuneSelf || utf8.ValidString(text)):
			read = value.Text(text)
		default:
			return false
		}
		rest = rest[end+1:]
	case strings.HasPrefix(rest, "NULL"):
		rest = rest[len("NULL"):]
	case kind == value.KindTime && len(rest) > len(dateStart)+dateSize && strings.HasPrefix(rest, dateStart) && strings.HasPrefix(rest[len(dateStart)+dateSize:], dateEnd):
		var valid bool
		if read, valid = usualDate(rest[len(dateStart):][:dateSize]); !valid {
			return false
		}
		rest = rest[len(dateStart)+dateSize+len(dateEnd):]
	default:
		return false
	}
	if err != nil || !endsValue(rest) {
		return false
	}
	p.rest, *into = rest, read
	return true
}

func usualDate(text string) (value.Value, bool) {
	valid := text[4] == '-' && text[7] == '-' && text[10] == ' ' && text[13] == ':' && text[16] == ':'
	pair := func(at int) int {
		tens, ones := text[at]-'0', text[at+1]-'0'
		valid = valid && tens < 10 && ones < 10
		return int(tens)*10 + int(ones)
	}
	c := value.Civil{Year: pair(0)*100 + pair(2), Month: pair(5), Day: pair(8), Hour: pair(11), Minute: pair(14), Second: pair(17)}
	return value.Time(c), valid && c.Validate() == nil
}

// usualConditions reads the conditions on the columns after place while they come in order, and returns the last one's place.
func (p *parser) usualConditions(row table.Row, place int) int {
	for shortcuts := p.layout.shortcuts; place+1 < len(shortcuts) && p.entry.flags == 0; place++ {
		if rest, found := strings.CutPrefix(p.rest, shortcuts[place+1].andEquals); found {
			p.rest = rest
			p.assign(row, place+1)
		} else if rest, found := strings.CutPrefix(p.rest, shortcuts[place+1].andIsNull); found && endsValue(rest) {
			p.rest, row[place+1] = rest, value.Null()
		} else {
			break
		}
	}
	return place
}

// skip reads text, if it is next and not empty.
func (p *parser) skip(text string) bool {
	if text == "" || !strings.HasPrefix(p.rest, text) {
		return false
	}
	p.rest = p.rest[len(text):]
	return true
}
