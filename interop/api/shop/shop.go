// Package shop is an API whose typed routes use each kind of field and rule.
package shop

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
)

type line struct {
	SKU   string  `json:"sku" minLength:"1" maxLength:"8" pattern:"^[A-Zé0-9-]+$"`
	Qty   int     `json:"qty" minimum:"1" maximum:"99"`
	Price float64 `json:"price,omitempty" exclusiveMinimum:"0" multipleOf:"0.25"`
	Parts []line  `json:"parts,omitempty" maxItems:"2"`
}

type address struct {
	City string `json:"city" minLength:"2"`
}

type audit struct {
	ID    int64  `json:"id" readOnly:"true"`
	Owner string `json:"owner" hidden:"true"`
}

type order struct {
	audit
	Email   string           `json:"email" format:"email" doc:"Where the receipt goes"`
	Lines   []line           `json:"lines" minItems:"1" maxItems:"3"`
	State   string           `json:"state" enum:"new,paid" default:"new"`
	Tags    []string         `json:"tags" uniqueItems:"true" required:"false"`
	Counts  map[string]uint8 `json:"counts" maxProperties:"2" required:"false"`
	Note    *string          `json:"note" maxLength:"5"`
	Ship    *address         `json:"ship,omitempty"`
	Due     time.Time        `json:"due,omitzero"`
	Coupon  uuid.UUID        `json:"coupon,omitzero"`
	Gift    bool             `json:"gift,omitempty"`
	CardPIN string           `json:"pin,omitempty" writeOnly:"true"`
}

type inShop struct {
	Shop string `path:"shop" minLength:"2"`
}

type createOrder struct {
	inShop
	DryRun bool   `query:"dry_run"`
	Lang   string `header:"X-Language" enum:"en,de" default:"en"`
	Body   order
}

type listOrders struct {
	inShop
	Limit   int      `query:"limit" minimum:"0" maximum:"3" default:"1"`
	States  []string `query:"state" enum:"new,paid" maxItems:"2"`
	Session string   `cookie:"session" minLength:"2"`
}

type oneOrder struct {
	inShop
	ID int64 `path:"id" minimum:"1"`
}

type patchOrder struct {
	oneOrder
	Body api.Partial[order]
}

// AddRoutes adds the API to app. Only order 1 exists.
func AddRoutes(app *zero.App) {
	orders := app.Group("/shops/{shop}/orders").With(api.Tags("orders"))
	api.Post(orders, "", func(_ *zero.Context, in createOrder) (order, error) {
		in.Body.audit = audit{1, in.Shop}
		return in.Body, nil
	}, api.Status(http.StatusCreated), api.OperationID("createOrder"), api.Summary("Place an order"))

	api.Get(orders, "", func(_ *zero.Context, in listOrders) (found []order, _ error) {
		for range in.Limit {
			found = append(found, stored())
		}
		return found, nil
	}, api.OperationID("listOrders"), api.Bare())

	api.Patch(orders, "/{id}", func(_ *zero.Context, in patchOrder) (order, error) {
		changed := stored()
		in.Body.ApplyTo(&changed)
		return changed, nil
	}, api.OperationID("patchOrder"))

	api.Delete(orders, "/{id}", func(_ *zero.Context, in oneOrder) (struct{}, error) {
		if in.ID != 1 {
			return struct{}{}, zero.NewError(http.StatusNotFound, "no such order")
		}
		return struct{}{}, nil
	}, api.OperationID("deleteOrder"), api.Errors(http.StatusNotFound))

	app.Get("/ping", func(ctx *zero.Context) error { return ctx.Text("pong") }, zero.Public())
}

func stored() order {
	return order{audit: audit{1, "owner"}, Email: "a@example.com", Lines: []line{{SKU: "A", Qty: 1}}, State: "new", CardPIN: "1234"}
}
