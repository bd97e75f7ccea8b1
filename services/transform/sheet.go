package transform

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/redoflow/redoflow/libs/table"
)

// sheet is a header and numbered rows, for a terminal.
type sheet struct {
	lines [][]string
}

func newSheet(def *table.Definition) *sheet {
	return &sheet{[][]string{append([]string{"#"}, def.ColumnNames()...)}}
}

func (s *sheet) addRow(row table.Row) {
	const widestCell = 40
	line := []string{strconv.Itoa(len(s.lines))}
	for _, v := range row {
		if v.IsNull() {
			line = append(line, "(null)")
		} else {
			line = append(line, runewidth.Truncate(strings.Map(visible, v.String()), widestCell, "..."))
		}
	}
	s.lines = append(s.lines, line)
}

func visible(r rune) rune {
	if unicode.IsControl(r) {
		return '·'
	}
	return r
}

func (s *sheet) addRemark(remark string) {
	s.lines = append(s.lines, []string{strconv.Itoa(len(s.lines)), "(" + remark + ")"})
}

func (s *sheet) write(w io.Writer, title string) {
	fmt.Fprintln(w, title)
	writeAligned(w, s.lines)
	fmt.Fprintln(w)
}

// writeAligned pads by display width, which text/tabwriter gets wrong for Chinese. A line's last cell widens no column.
func writeAligned(w io.Writer, lines [][]string) {
	widths := map[int]int{}
	for _, line := range lines {
		for i, cell := range line[:len(line)-1] {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	for _, line := range lines {
		var text strings.Builder
		for i, cell := range line {
			text.WriteString("  " + runewidth.FillRight(cell, widths[i]))
		}
		fmt.Fprintln(w, strings.TrimRight(text.String(), " "))
	}
}
