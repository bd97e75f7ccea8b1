package lookup

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/redoflow/redoflow/libs/charset"
	"github.com/redoflow/redoflow/libs/expr/syntax"
	"github.com/redoflow/redoflow/libs/value"
)

const (
	separators = ",;\t|，"
	titleLines = 20 // at most, above the header
)

func readFile(path string, encoding charset.Charset, rows *Rows) error {
	text, err := encoding.ReadFile(path, int64(rows.limit))
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return fmt.Errorf("%w (paths in lookups.files are relative to the settings file)", err)
	} else if err != nil {
		return err
	}
	if line, err := readCSV(text, rows); err != nil {
		return fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return nil
}

// dialect is what a file's header says of its other lines.
type dialect struct {
	separator rune
	// spaced says that blanks stand around the header's names, and so are not part of any cell.
	spaced bool
	header string
}

func (d dialect) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = d.separator, -1, true
	r.TrimLeadingSpace = d.spaced && d.separator != '\t'
	return r
}

// readCSV adds the rows below the header. An error comes with its line.
func readCSV(text string, rows *Rows) (line int, err error) {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	d, headerLine, body, err := findHeader(text)
	if err != nil {
		return headerLine, err
	}
	rows.Header = d.header
	for r := d.reader(body); ; {
		cells, err := r.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return headerLine + malformed.StartLine, fmt.Errorf("%w; put a cell that holds a quote in double quotes, and double that quote", malformed.Err)
		} else if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if err := d.add(cells, rows); err != nil {
			line, _ = r.FieldPos(0)
			return headerLine + line, err
		}
	}
}

func (d dialect) add(cells []string, rows *Rows) error {
	switch filled := filledCells(cells); {
	case filled == 0:
		return nil
	case filled > 2 || len(cells) < 2:
		return fmt.Errorf("a row needs two cells, the key and the value, and this has %d; separate them with %q as the header does, and quote a cell that holds one", filled, d.separator)
	case d.spaced:
		cells[0], cells[1] = strings.TrimSpace(cells[0]), strings.TrimSpace(cells[1])
	}
	if rows.WideKey == "" && strings.ContainsAny(cells[0], "０１２３４５６７８９") {
		rows.WideKey = cells[0]
	}
	return rows.add(value.Text(cells[0]), value.Text(cells[1]))
}

// filledCells counts up to the last cell that is not blank, since spreadsheets add empty rows and columns.
func filledCells(cells []string) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1]) == "" {
		n--
	}
	return n
}

// findHeader passes over blank, title and comment lines to the first line with several cells, and returns the text below it.
func findHeader(text string) (d dialect, line int, body string, err error) {
	for line = 1; line <= titleLines && text != ""; line++ {
		var header string
		if header, text, _ = strings.Cut(text, "\n"); strings.HasPrefix(header, "# ") || strings.HasPrefix(header, "sep=") {
			continue
		}
		d, names := splitHeader(header)
		if len(names) > 2 {
			return d, line, "", fmt.Errorf("a lookup has two columns, the key and the value, and this header has %d; remove the others, or a title above the header", len(names))
		}
		if len(names) < 2 {
			continue
		}
		if _, err := value.ParseNumber(strings.TrimSpace(strings.Map(syntax.Plain, names[0]))); err == nil {
			return d, line, "", errors.New("this looks like a row, where the header belongs; put a line such as KEY,VALUE above it")
		}
		d.header = strings.TrimSpace(names[0]) + "," + strings.TrimSpace(names[1])
		return d, line, text, nil
	}
	return d, 1, "", errors.New("found no header of two columns; start the file with a line such as KEY,VALUE")
}

// splitHeader splits a line at the first separator that gives several cells.
func splitHeader(header string) (dialect, []string) {
	for _, separator := range separators {
		d := dialect{separator: separator, spaced: true}
		if names, err := d.reader(header).Read(); err == nil && filledCells(names) > 1 {
			d.spaced = strings.Contains(header, string(separator)+" ") || strings.Contains(header, " "+string(separator)) ||
				strings.Trim(header, " ") != header || strings.HasSuffix(header, " \r")
			return d, names[:filledCells(names)]
		}
	}
	return dialect{}, nil
}
