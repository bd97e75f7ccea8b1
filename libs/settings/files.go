package settings

// Files turns on interface files and their verify files.
type Files struct {
	// Config is the ETL_INTF.CONF.
	Config Path `yaml:"config"`
}

func (s *Settings) completeFiles() error {
	if s.Files != nil && s.Files.Config == "" {
		return s.Errorf("files.config", "missing; name your ETL_INTF.CONF")
	}
	return nil
}
