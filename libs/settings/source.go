package settings

import (
	"slices"

	"github.com/redoflow/redoflow/libs/charset"
	"github.com/redoflow/redoflow/libs/table"
)

// Source says where changes come from: exactly one of Oracle and Dump.
type Source struct {
	Oracle *Oracle `yaml:"oracle"`
	Dump   Path    `yaml:"dump"`
	// Charset is a dump's database character set, by Oracle's name. Empty: AL32UTF8.
	Charset string `yaml:"charset"`
	// Tables are the tables to capture. Empty: all of a dump's.
	Tables []table.Pattern `yaml:"tables"`
	// Exclude takes tables out of Tables.
	Exclude []table.Pattern `yaml:"exclude"`
}

// Captures reports whether the patterns select the table.
func (s *Source) Captures(name table.Name) bool {
	matches := func(p table.Pattern) bool { return p.Matches(name) }
	return (len(s.Tables) == 0 || slices.ContainsFunc(s.Tables, matches)) && !slices.ContainsFunc(s.Exclude, matches)
}

func (s *Settings) completeSource() error {
	if (s.Source.Oracle == nil) == (s.Source.Dump == "") {
		return s.Errorf("source", "give exactly one of `oracle: {url: ...}` and `dump: FOLDER`")
	}
	if _, err := charset.Oracle(s.Source.Charset); err != nil {
		return s.Errorf("source.charset", "%w", err)
	}
	return s.completeOracle()
}
