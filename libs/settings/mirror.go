package settings

// Mirror turns on the MySQL mirror.
type Mirror struct {
	// DSN is go-sql-driver's: user:password@tcp(host:3306)/.
	DSN Secret `yaml:"dsn"`
}

func (s *Settings) completeMirror() error {
	if s.Mirror != nil && !s.Mirror.DSN.IsSet() {
		return s.Errorf("mirror.dsn", "missing; write it as user:password@tcp(host:3306)/, or as \"${MYSQL_DSN}\"")
	}
	return nil
}
