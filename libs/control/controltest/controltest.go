// Package controltest checks that control records which a release has stored can still be read.
package controltest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/redoflow/redoflow/libs/control"
)

// ReadsStored decodes the fixtures schemas/testdata/NAME.FORMAT.json under root, the way to the checkout.
// Each holds a stored record, which never changes, and what it reads as. A newer format must be refused.
func ReadsStored[T any](t *testing.T, root string, kind *control.Kind[T]) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(root, "schemas", "testdata", kind.Name()+".*.json"))
	if len(paths) == 0 {
		t.Fatalf("there is no fixture of a stored %s", kind.Name())
	}
	for _, path := range paths {
		var fixture struct {
			Stored []byte
			Reads  T
		}
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &fixture)
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		record, err := kind.Decode(fixture.Stored)
		got, _ := json.Marshal(record)
		want, _ := json.Marshal(fixture.Reads)
		if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", path, err, diff)
		}
		const newerFormat = 255
		if _, err := kind.Decode(append([]byte{newerFormat}, fixture.Stored[1:]...)); err == nil || !strings.Contains(err.Error(), "upgrade redoflow") {
			t.Errorf("%s in a newer format gives %v", path, err)
		}
	}
}
