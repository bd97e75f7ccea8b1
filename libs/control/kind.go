// Package control keeps the pipeline's own state in Kafka, so that pods keep none:
// registers with compare-and-set in a compacted topic, and append-only logs.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/linkedin/goavro/v2"

	"github.com/redoflow/redoflow/libs/retry"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/schemas"
)

// Kind is one type of control record. A record is stored as a byte with its format version,
// then as Avro binary under schemas/NAME.avsc.
//
// T meets that schema through its json tags, in standard JSON: a pointer is a union with null, a
// []byte or a text marshaler is a string, and a slice or map needs omitempty and a default. A uint64
// that can pass 2^63 needs the string option. See JSON for definitions.
type Kind[T any] struct {
	name   string
	format byte
	codec  func() *goavro.Codec
}

// NewKind declares a type of record, whose schema is schemas/NAME.avsc.
func NewKind[T any](name string, format byte) *Kind[T] {
	return &Kind[T]{name: name, format: format, codec: sync.OnceValue(func() *goavro.Codec {
		codec, err := goavro.NewCodecForStandardJSONFull(schemas.Text(name))
		if err != nil {
			panic(fmt.Errorf("schemas/%s.avsc: %w", name, err))
		}
		return codec
	})}
}

// Name returns the name of the kind's schema.
func (k *Kind[T]) Name() string { return k.name }

// Encode returns a record's stored form.
func (k *Kind[T]) Encode(record T) ([]byte, error) {
	text, err := json.Marshal(record)
	if err != nil {
		return nil, k.failure("encode", err)
	}
	native, _, err := k.codec().NativeFromTextual(text)
	if err != nil {
		return nil, k.failure("encode", err)
	}
	stored, err := k.codec().BinaryFromNative([]byte{k.format}, native)
	return stored, k.failure("encode", err)
}

// Decode reads a stored record, and refuses one from a newer release.
func (k *Kind[T]) Decode(stored []byte) (record T, err error) {
	if len(stored) == 0 {
		return record, k.failure("read", errors.New("it is empty"))
	}
	if err := table.CheckFormat("a stored "+k.name, int(stored[0]), int(k.format)); err != nil {
		return record, retry.Permanent(err)
	}
	native, _, err := k.codec().NativeFromBinary(stored[1:])
	if err != nil {
		return record, k.failure("read", err)
	}
	text, err := k.codec().TextualFromNative(nil, native)
	if err == nil {
		err = json.Unmarshal(text, &record)
	}
	return record, k.failure("read", err)
}

func (k *Kind[T]) failure(verb string, err error) error {
	if err == nil {
		return nil
	}
	return retry.Permanent(fmt.Errorf("%s a %s record: %w", verb, k.name, err))
}

// JSON carries a value that has a versioned JSON form of its own, such as a
// *table.Definition, in a field of Avro type string.
type JSON[T any] struct {
	Value T
}

// MarshalText returns the value's JSON.
func (j JSON[T]) MarshalText() ([]byte, error) { return json.Marshal(j.Value) }

// UnmarshalText reads the value's JSON.
func (j *JSON[T]) UnmarshalText(text []byte) error { return json.Unmarshal(text, &j.Value) }
