package settings

// Oracle is a live source, read through LogMiner.
type Oracle struct {
	// URL is go-ora's: oracle://user:password@host:1521/service.
	URL Secret `yaml:"url"`
	// Start is "snapshot", "now" or an SCN. Empty: snapshot.
	Start string `yaml:"start"`
}

func (s *Settings) completeOracle() error {
	switch oracle := s.Source.Oracle; {
	case oracle == nil:
		return nil
	case !oracle.URL.IsSet():
		return s.Errorf("source.oracle.url", "missing; write it as oracle://user:password@host:1521/service, or as \"${ORACLE_URL}\"")
	case len(s.Source.Tables) == 0:
		return s.Errorf("source.tables", "missing; list the tables to capture, as in [\"CRM.*\"]")
	}
	return nil
}
