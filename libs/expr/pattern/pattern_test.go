package pattern_test

import (
	"testing"

	"github.com/redoflow/redoflow/libs/expr/pattern"
)

func FuzzPattern(f *testing.F) {
	for _, seed := range []string{`(\d+)-(\w*?)`, `[^]\[:alpha:][=e=][.-.]a-z]{,2}`, `^a*|b\Z`, `[^,]*`} {
		f.Add(seed, "imx", "12-é,,ab\n")
	}
	f.Fuzz(func(t *testing.T, expression, flags, text string) {
		p, err := pattern.Compile(expression, flags)
		if err != nil {
			return
		}
		matches, end := p.Find(text, -1), 0
		if p.Matches(text) != (len(matches) > 0) {
			t.Errorf("Matches and Find disagree")
		}
		for _, match := range matches {
			if match[0] < end || match[1] < match[0] || match[1] > len(text) {
				t.Fatalf("matches out of order: %v", matches)
			}
			end = match[1]
		}
	})
}
