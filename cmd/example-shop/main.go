// Command example-shop is a small backend to read and copy. It takes orders,
// charges for them and ships them. Run it with make run-shop.
package main

import (
	"embed"
	"errors"
	"log"
	"net/http"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/filestore"
	"github.com/zero/zero/filestore/s3"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/kv/rediskv"
	"github.com/zero/zero/kv/sqlkv"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/nats"
	"github.com/zero/zero/pubsub/sqlqueue"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/postgres"
	"github.com/zero/zero/sqldb/sqlite"
)

//go:embed migrations
var migrations embed.FS

type shop struct {
	db            *sqldb.DB
	bus           *pubsub.Bus
	store         *kv.Store
	files         *filestore.Store
	webhookSecret string
}

func main() {
	app, err := newWithStandIns() // in your copy, call zero.New and delete stand_ins.go
	if err != nil {
		log.Fatal(err)
	}
	if _, err := newShop(app); err != nil {
		log.Fatal(err)
	}
	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}

func newShop(app *zero.App) (s *shop, err error) {
	if err := app.Config.Require("SERVICE_CATALOGUE_URL", "SERVICE_PAYMENTS_URL", "SERVICE_SHIPPING_URL", "WEBHOOK_SECRET"); err != nil {
		return nil, err
	}
	s = &shop{webhookSecret: app.Config.Get("WEBHOOK_SECRET")}

	// Settings pick one backend of each list. The first is the default.
	if s.db, err = sqldb.Open(app, sqlite.Driver(), postgres.Driver(), sqldb.Migrations(migrations)); err != nil {
		return nil, err
	}
	if s.store, err = kv.Open(app, sqlkv.Backend(s.db), rediskv.Backend()); err != nil {
		return nil, err
	}
	if s.files, err = filestore.Open(app, filestore.Local(), s3.Backend()); err != nil {
		return nil, err
	}
	if s.bus, err = pubsub.Open(app, sqlqueue.Backend(s.db), nats.Backend()); err != nil {
		return nil, err
	}

	read, write := zero.Scopes("orders:read"), zero.Scopes("orders:write")
	api.Get(app, "/products", s.listProducts, zero.Public())
	api.Post(app, "/orders", s.placeOrder, write, kv.Idempotent(s.store), api.Status(http.StatusCreated))
	api.Get(app, "/orders/{id}", s.getOrder, read, api.Errors(http.StatusNotFound))
	app.Get("/orders/{id}/invoice", s.getInvoice, read)
	app.Post("/webhooks/delivered", s.markDelivered, zero.Public())

	return s, errors.Join(
		app.AddHTTPService("catalogue", app.Config.Get("SERVICE_CATALOGUE_URL")),
		app.AddHTTPService("payments", app.Config.Get("SERVICE_PAYMENTS_URL")),
		app.AddHTTPService("shipping", app.Config.Get("SERVICE_SHIPPING_URL")),
		s.bus.Subscribe("charge", s.charge, pubsub.Retries(10)),
		s.bus.Subscribe("paid", s.ship, pubsub.Retries(10)),
		app.AddCronJob("CRON_TZ=UTC 0 3 * * *", "report", s.writeReport, kv.OneReplica(s.store)),
	)
}
