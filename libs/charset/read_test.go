package charset_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/charset"
)

func TestLongTextPassesWholeAndABadByteNamesItsLine(t *testing.T) {
	const lines = 900
	for padding := range 7 {
		text := strings.Repeat("a", padding) + strings.Repeat("兰州😀\n", lines)
		if got, err := io.ReadAll(charset.Charset{}.NewReader(strings.NewReader(text))); string(got) != text || err != nil {
			t.Errorf("read %d bytes of %d: %v", len(got), len(text), err)
		}
		_, err := io.ReadAll(charset.Charset{}.NewReader(strings.NewReader(text + "\xd6\xd0\n" + text)))
		if wrong, ok := errors.AsType[*charset.EncodingError](err); !ok || wrong.Line != lines+1 {
			t.Errorf("got %v, want an error at line %d", err, lines+1)
		}
	}
}
