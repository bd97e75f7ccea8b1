// Package schemas embeds the Avro schemas of the control records and of the envelope's fixed part.
package schemas

import "embed"

//go:embed *.avsc
var files embed.FS

// Text returns the schema in NAME.avsc. It panics if there is none, since names are constants.
func Text(name string) string {
	text, err := files.ReadFile(name + ".avsc")
	if err != nil {
		panic(err)
	}
	return string(text)
}
