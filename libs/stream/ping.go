package stream

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redoflow/redoflow/libs/kafka"
	"github.com/redoflow/redoflow/libs/registry"
	"github.com/redoflow/redoflow/libs/settings"
)

// Ping tries the Kafka and the registry that the settings name, once each, and changes nothing.
func Ping(ctx context.Context, s *settings.Settings) error {
	return errors.Join(pingKafka(ctx, s.Kafka, s.Name+".control"), pingRegistry(ctx, s.Registry))
}

func pingKafka(ctx context.Context, config settings.Kafka, topic string) error {
	if len(config.Brokers) == 0 {
		return nil
	}
	client, err := kafka.New(config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return err
	}
	return client.CheckAccess(ctx, topic)
}

func pingRegistry(ctx context.Context, config settings.Registry) error {
	if config.URL == "" {
		return nil
	}
	client, err := registry.New(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return registry.Ping(ctx, client)
}
