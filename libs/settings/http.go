package settings

import "net"

// HTTP turns on the routes /healthz, /readyz and /metrics.
type HTTP struct {
	// Listen is an address such as 127.0.0.1:8080, or :8080 for all interfaces. Empty: no listener.
	Listen string `yaml:"listen"`
}

func (s *Settings) completeHTTP() error {
	if _, _, err := net.SplitHostPort(s.HTTP.Listen); err != nil && s.HTTP.Listen != "" {
		return s.Errorf("http.listen", "write it as 127.0.0.1:8080, or as \":8080\" for all interfaces")
	}
	return nil
}
