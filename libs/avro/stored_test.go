package avro_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/redoflow/redoflow/libs/avro"
	"github.com/redoflow/redoflow/libs/table"
)

func TestAStoredEventIsRead(t *testing.T) {
	current, want := wideUpdate()
	codec, err := avro.ParseSchema(string(must(os.ReadFile("testdata/update.1.avsc"))))
	if err != nil {
		t.Fatal(err)
	}
	var got table.Event
	stored := must(os.ReadFile("testdata/update.1.bin"))
	if err := codec.ReadValue(stored, &got, new(table.Rows)); err != nil || !codec.Definition().Equal(current.Definition()) {
		t.Fatal(err, codec.Definition())
	}
	if !slices.Equal(got.Before, want.Before) || !slices.Equal(got.After, want.After) || !bytes.Equal(must(codec.AppendValue(nil, &got, 1)), stored) {
		t.Errorf("it reads as %v", got)
	}
}
