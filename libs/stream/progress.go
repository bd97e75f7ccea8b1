package stream

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/redoflow/redoflow/libs/table"
)

const progressFormat = 1

// Progress is a place in a table's feed. A sink stores it with its effect, and resumes from it.
// The zero Progress is before the table's first event.
type Progress struct {
	// Position is that of the last event passed.
	Position table.Position
	// Cut says that every event with an earlier cut time has been passed.
	Cut table.Instant
	// Final says that the source has ended, and that all of it has been passed.
	Final bool

	offset      int64
	pipeline    string
	incarnation int64
	replayKey   string
}

// MarshalText returns the stored form: under 200 ASCII characters, and empty for the zero Progress.
func (p Progress) MarshalText() ([]byte, error) {
	if p == (Progress{}) {
		return nil, nil
	}
	return fmt.Appendf(nil, "%d %s %d %s %d %s %d %t", progressFormat,
		cmp.Or(p.pipeline, "-"), p.incarnation, cmp.Or(p.replayKey, "-"), p.offset, p.Position, p.Cut, p.Final), nil
}

// UnmarshalText reads the stored form, and refuses that of a newer release.
func (p *Progress) UnmarshalText(text []byte) error {
	if *p = (Progress{}); len(text) == 0 {
		return nil
	}
	var format int
	var position string
	_, err := fmt.Sscan(string(text), &format, &p.pipeline, &p.incarnation, &p.replayKey, &p.offset, &position, &p.Cut, &p.Final)
	if newer := table.CheckFormat("a stored position", format, progressFormat); newer != nil {
		return newer
	}
	if err != nil {
		return fmt.Errorf("%.200q is not a position that redoflow stored", text)
	}
	p.pipeline, p.replayKey = strings.TrimPrefix(p.pipeline, "-"), strings.TrimPrefix(p.replayKey, "-")
	p.Position, err = table.ParsePosition(position)
	return err
}

func (p Progress) String() string {
	text, _ := p.MarshalText()
	return string(text)
}
