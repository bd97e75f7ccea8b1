package stack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// ClassPath returns a Java class path of the jars that scripts/provision installs under these names.
func ClassPath(t testing.TB, names ...string) string {
	t.Helper()
	var entries []string
	for _, name := range names {
		jars := filepath.Join(cacheDir(), name)
		if name == "kafka" {
			jars = filepath.Join(jars, "libs")
		}
		if _, err := os.Stat(jars); err != nil {
			unavailable(t, "the jars are not installed: run scripts/provision "+name)
		}
		entries = append(entries, filepath.Join(jars, "*"))
	}
	return strings.Join(entries, string(filepath.ListSeparator))
}
