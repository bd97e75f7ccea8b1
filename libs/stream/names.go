package stream

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"github.com/redoflow/redoflow/libs/table"
)

// Topics is one of the two sets of table topics.
type Topics string

// Capture writes the Raw topics, and the transform writes the Out topics.
const (
	Raw Topics = "raw"
	Out Topics = "out"
)

// Of returns the name of a table's topic. Each byte that Kafka forbids, and each dot or dash
// within a name, is spelled as a dash and two hex digits, so no two tables share a topic.
func (t Topics) Of(pipeline string, name table.Name) string {
	const longest, hashBytes = 249, 8
	topic := pipeline + "." + string(t) + "." + spell(name.Owner) + "." + spell(name.Table)
	if len(topic) <= longest {
		return topic
	}
	hash := sha256.Sum256([]byte(topic))
	return fmt.Sprintf("%s--%X", topic[:longest-2-2*hashBytes], hash[:hashBytes])
}

func spell(name string) string {
	var spelled strings.Builder
	for _, b := range []byte(name) {
		if b == '_' || (b >= 'A' && b <= 'Z') || (b >= 'a' && b <= 'z') || (b >= '0' && b <= '9') {
			spelled.WriteByte(b)
		} else {
			fmt.Fprintf(&spelled, "-%02X", b)
		}
	}
	return spelled.String()
}

// keyOf returns the key of a table's register within a scope, such as a stage.
func keyOf[Scope ~string](scope Scope, name table.Name) string {
	return string(scope) + "/" + url.PathEscape(name.Owner) + "/" + url.PathEscape(name.Table)
}

func parseKey(key string) (scope string, name table.Name) {
	scope, rest, _ := strings.Cut(key, "/")
	owner, tableName, _ := strings.Cut(rest, "/")
	name.Owner, _ = url.PathUnescape(owner)
	name.Table, _ = url.PathUnescape(tableName)
	return scope, name
}
