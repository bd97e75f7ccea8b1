package dump

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzAppendQuoted(f *testing.F) {
	for at := range 20 {
		for _, quotes := range []string{`"`, `""`, `"""`, `""#""`, "\xa2"} {
			f.Add(strings.Repeat("a", at) + quotes + strings.Repeat("b", at%11))
		}
	}
	inside := regexp.MustCompile(`^([^"]|"")*`)
	f.Fuzz(func(t *testing.T, text string) {
		end := len(inside.FindString(text))
		got, rest := appendQuoted([]byte("before"), []byte(text))
		if string(got) != "before"+strings.ReplaceAll(text[:end], `""`, `"`) || string(rest) != text[end:] {
			t.Errorf("%q gives %q, and leaves %q", text, got, rest)
		}
	})
}
