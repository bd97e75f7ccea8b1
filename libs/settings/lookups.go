package settings

// Lookups says where the lookups of rule.conf get their rows.
type Lookups struct {
	// Files names a two-column CSV file, with a header row, for a lookup.
	Files map[string]Path `yaml:"files"`
}

func (s *Settings) completeLookups() error {
	if len(s.Lookups.Files) > 0 && s.Rules == "" {
		return s.Errorf("lookups", "has no effect without rules; add `rules: rule.conf`")
	}
	return nil
}
