// Package embedded runs a broker and a schema registry inside the process, for demos, dumps and trials.
// Both listen on loopback, keep everything in memory, and forget it at exit.
package embedded

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/redoflow/redoflow/libs/settings"
)

// Start runs whichever of the two the settings do not name, and points the settings at it.
func Start(s *settings.Settings) (stop func(), err error) {
	stopBroker, stopRegistry := func() {}, func() {}
	if len(s.Kafka.Brokers) == 0 {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Millisecond))
		if err != nil {
			return nil, fmt.Errorf("start the embedded broker: %w", err)
		}
		s.Kafka.Brokers, s.Kafka.TLS, s.Kafka.SASL, s.Kafka.Topics.Replication = cluster.ListenAddrs(), nil, nil, 1
		s.Kafka.Embedded, stopBroker = true, cluster.Close
	}
	if s.Registry.URL == "" {
		registry := srfake.New()
		s.Registry, stopRegistry = settings.Registry{URL: registry.URL()}, registry.Close
	}
	return func() {
		stopBroker()
		stopRegistry()
	}, nil
}
