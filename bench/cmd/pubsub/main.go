// Pubsub measures the CPU time that consuming one message costs with zero,
// and with the bare NATS and Kafka clients. The brokers run in this process, and
// each consumer in a child, whose whole CPU time is counted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/sync/errgroup"

	"github.com/zero/zero"
	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/config"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/kafka"
	"github.com/zero/zero/pubsub/nats"
)

const topic = "orders"

var (
	messages = flag.Int("messages", 100_000, "how many each consumer reads")
	rounds   = flag.Int("rounds", 5, "how many runs give each median")
	consumer = flag.String("consumer", "", "in a child: bare or zero")
)

func main() {
	flag.Parse()
	if *consumer == "" {
		harness.Main("pubsub", compare)
	} else if err := consume(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context) error {
	if *rounds < 1 || *messages < 1 || flag.NArg() > 0 {
		return errors.New("give only flags, with at least one round and one message")
	}
	dir, err := os.MkdirTemp("", "zero-pubsub-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	natsServer, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: dir, NoSigs: true})
	if err != nil {
		return err
	}
	natsServer.Start()
	defer natsServer.Shutdown()
	if !natsServer.ReadyForConnections(time.Minute) {
		return errors.New("nats-server did not start")
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(4))
	if err != nil {
		return err
	}
	defer cluster.Close()

	fmt.Println("| Backend | Bare client | zero | Added |\n|---|---|---|---|")
	return errors.Join(compareOn(ctx, dir, "nats", natsServer.ClientURL()), compareOn(ctx, dir, "kafka", cluster.ListenAddrs()[0]))
}

func compareOn(ctx context.Context, dir, backend, address string) error {
	if err := fill(ctx, backend, address); err != nil {
		return err
	}
	logFile, err := os.Create(filepath.Join(dir, backend+".log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	costs := map[string][]float64{}
	for round := range *rounds {
		for _, kind := range []string{"bare", "zero"} {
			child := exec.CommandContext(ctx, os.Args[0], "-consumer", kind, "-messages", strconv.Itoa(*messages))
			child.Env = []string{"PUBSUB_BACKEND=" + backend, "PUBSUB_BROKER=" + address, fmt.Sprint("CONSUMER_ID=", kind, round)}
			child.Stdout, child.Stderr = logFile, os.Stderr
			if err := child.Run(); err != nil {
				return fmt.Errorf("%s on %s: %w", kind, backend, err)
			}
			cpu := child.ProcessState.UserTime() + child.ProcessState.SystemTime()
			costs[kind] = append(costs[kind], float64(cpu.Microseconds())/float64(*messages))
		}
	}
	bare, ours := harness.Median(costs["bare"]), harness.Median(costs["zero"])
	fmt.Printf("| %s | %.1f µs | %.1f µs | %.1f µs |\n", backend, bare, ours, ours-bare)
	return nil
}

func startBus(ctx context.Context, opts ...zero.Option) (*zero.App, *pubsub.Bus, error) {
	app, err := zero.New(opts...)
	if err != nil {
		return nil, nil, err
	}
	bus, err := pubsub.Open(app, nats.Backend(), kafka.Backend())
	if err != nil {
		return nil, nil, err
	}
	return app, bus, app.Start(ctx)
}

// fill publishes the messages that every consumer reads, each in a new group.
func fill(ctx context.Context, backend, address string) error {
	app, bus, err := startBus(ctx, zero.WithConfig(config.FromMap(map[string]string{
		"PUBSUB_BACKEND": backend, "PUBSUB_BROKER": address, "LOG_LEVEL": "error",
	})))
	if err != nil {
		return err
	}
	// A group that handles nothing keeps NATS from deleting what the others have read.
	if err := bus.Subscribe(topic, func(*zero.Job, *pubsub.Message) error { return pubsub.Unavailable(errors.ErrUnsupported) }, pubsub.Group("idle")); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(256)
	for i := range *messages {
		group.Go(func() error { return bus.Publish(ctx, topic, make([]byte, 200), pubsub.Key(strconv.Itoa(i))) })
	}
	return errors.Join(group.Wait(), app.Close(ctx))
}
