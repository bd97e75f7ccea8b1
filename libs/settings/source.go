package settings

import (
	"errors"
	"slices"

	"github.com/redoflow/redoflow/libs/charset"
	"github.com/redoflow/redoflow/libs/table"
)

// The defaults of Source.
const (
	DefaultBufferMemory Size = 32 << 20
	DefaultLOBLimit     Size = 8 << 20
)

// Source says where changes come from: exactly one of Oracle, Query and Dump.
type Source struct {
	Oracle *Oracle `yaml:"oracle"`
	Query  *Query  `yaml:"query"`
	Dump   Path    `yaml:"dump"`
	// Charset is a dump's database character set, by Oracle's name. Empty: AL32UTF8.
	Charset string `yaml:"charset"`
	// Tables are the tables to capture. Empty: all of a dump's.
	Tables []table.Pattern `yaml:"tables"`
	// Exclude takes tables out of Tables.
	Exclude []table.Pattern `yaml:"exclude"`
	// BufferMemory is how much redo of open transactions stays in memory; the rest goes to SpillDir. Zero: DefaultBufferMemory.
	BufferMemory Size `yaml:"buffer_memory"`
	// SpillDir holds scratch files. Empty: the system's temporary folder.
	SpillDir Path `yaml:"spill_dir"`
	// LOBLimit is the size of the largest LOB that is captured. Zero: DefaultLOBLimit.
	LOBLimit Size     `yaml:"lob_limit"`
	RowStore RowStore `yaml:"row_store"`
}

// Captures reports whether the patterns select the table.
func (s *Source) Captures(name table.Name) bool {
	matches := func(p table.Pattern) bool { return p.Matches(name) }
	return (len(s.Tables) == 0 || slices.ContainsFunc(s.Tables, matches)) && !slices.ContainsFunc(s.Exclude, matches)
}

func (s *Settings) completeSource() error {
	given := []bool{s.Source.Oracle != nil, s.Source.Query != nil, s.Source.Dump != ""}
	if len(slices.DeleteFunc(given, func(isGiven bool) bool { return !isGiven })) != 1 {
		return s.Errorf("source", "give exactly one of `oracle: {url: ...}`, `query: {dsn: ...}` and `dump: FOLDER`")
	}
	if _, err := charset.Oracle(s.Source.Charset); err != nil {
		return s.Errorf("source.charset", "%w", err)
	}
	if s.Source.SpillDir != "" {
		if err := s.CheckPath("source.spill_dir", s.Source.SpillDir); err != nil {
			return err
		}
	}
	return errors.Join(s.completeOracle(), s.completeQuery())
}
