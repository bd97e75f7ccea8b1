package settings

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// Lookups says where the lookups of rule.conf get their rows.
type Lookups struct {
	// Files names a two-column CSV file, with a header row, for a lookup.
	Files map[string]Path `yaml:"files"`
	// Database runs the queries of the other lookups: an oracle:// URL or a MySQL DSN. Empty: the source.
	Database Secret `yaml:"database"`
	// TLS is for a MySQL Database.
	TLS *TLS `yaml:"tls"`
	// Refresh is how often all lookups are read again. Zero: only at start.
	Refresh time.Duration `yaml:"refresh"`
	// MaxSize bounds the memory of one lookup. Zero: 256MB.
	MaxSize Size `yaml:"max_size"`
}

// File returns the CSV file of a lookup, whose name may be in any case, or "".
func (l *Lookups) File(name string) Path {
	for named, path := range l.Files {
		if strings.EqualFold(named, name) {
			return path
		}
	}
	return ""
}

func (s *Settings) completeLookups() error {
	l := &s.Lookups
	if s.Rules == "" && (len(l.Files) > 0 || l.Database.IsSet() || l.Refresh > 0) {
		return s.Errorf("lookups", "has no effect without rules; add `rules: rule.conf`")
	}
	l.MaxSize = cmp.Or(l.MaxSize, 256<<20)
	var mistakes []error
	if l.Refresh > 0 && l.Refresh < time.Second {
		mistakes = append(mistakes, s.Errorf("lookups.refresh", "%s is too often; give 1s or more", l.Refresh))
	}
	if l.TLS != nil && !l.Database.IsSet() {
		mistakes = append(mistakes, s.Errorf("lookups.tls", "has no effect without lookups.database"))
	}
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(l.Files)) {
		if other, repeated := seen[strings.ToUpper(name)]; repeated {
			mistakes = append(mistakes, s.Errorf("lookups.files."+name, "is the same lookup as %s, since case does not count; keep one of them", other))
		} else if l.Files[name] == "" {
			mistakes = append(mistakes, s.Errorf("lookups.files."+name, "name a CSV file, as in %s.csv", name))
		}
		seen[strings.ToUpper(name)] = name
	}
	return errors.Join(mistakes...)
}
