package main

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/sqldb"
)

// An Order is a row of the table, a response, and the body of both messages.
type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	SKU      string `json:"sku"`
	Quantity int64  `json:"quantity"`
	Cents    int64  `json:"cents"`
	Status   string `json:"status" enum:"new,declined,paid,shipped,delivered"`
}

type newOrder struct {
	Key  string `header:"Idempotency-Key" required:"true" doc:"A request that repeats this key makes no second order."`
	Body struct {
		SKU      string `json:"sku" minLength:"1"`
		Quantity int64  `json:"quantity" minimum:"1" maximum:"99"`
	}
}

func (s *shop) placeOrder(ctx *zero.Context, in newOrder) (Order, error) {
	price, err := s.priceOf(ctx, in.Body.SKU)
	if err != nil {
		return Order{}, err
	}
	caller, _ := ctx.Caller()
	order := Order{
		ID: orderID(caller.Name, in.Key), Customer: caller.Name,
		SKU: in.Body.SKU, Quantity: in.Body.Quantity, Cents: price * in.Body.Quantity, Status: "new",
	}
	err = s.execAndPublish(ctx, "charge", order,
		"insert into orders (id, customer, sku, quantity, cents, status) values ($1, $2, $3, $4, $5, $6) on conflict do nothing",
		order.ID, order.Customer, order.SKU, order.Quantity, order.Cents, order.Status)
	if err != nil {
		return Order{}, err
	}
	return s.findOrder(ctx, order.ID)
}

// orderID is the same for each repeat of a request. kv.Idempotent answers most
// repeats, but after a crash only the primary key can stop a second order.
func orderID(customer, key string) string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q %q", customer, key)).String()
}

// execAndPublish runs statement and, if that changed a row, publishes order.
// They are one transaction, so neither happens without the other.
func (s *shop) execAndPublish(ctx context.Context, topic string, order Order, statement string, args ...any) error {
	return s.db.Tx(ctx, func(ctx context.Context) error {
		result, err := s.db.ExecContext(ctx, statement, args...)
		if err != nil {
			return err
		}
		if changed, err := result.RowsAffected(); err != nil || changed == 0 {
			return err
		}
		return s.bus.Publish(ctx, topic, order)
	})
}

type orderPath struct {
	ID uuid.UUID `path:"id"`
}

func (s *shop) getOrder(ctx *zero.Context, in orderPath) (Order, error) {
	return s.findOrder(ctx, in.ID.String())
}

func (s *shop) getInvoice(ctx *zero.Context) error {
	order, err := s.findOrder(ctx, ctx.Param("id"))
	if err != nil {
		return err
	}
	return ctx.File(s.files.FS(ctx), invoiceName(order))
}

// findOrder finds only the caller's own. The error for any other gives a 404.
func (s *shop) findOrder(ctx *zero.Context, id string) (Order, error) {
	caller, _ := ctx.Caller()
	return sqldb.One[Order](ctx, s.db, "select id, customer, sku, quantity, cents, status from orders where id = $1 and customer = $2", id, caller.Name)
}
