package main

import (
	"bytes"
	"fmt"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/sqldb"
)

// writeReport stores the totals of all orders so far, by status.
func (s *shop) writeReport(job *zero.Job) error {
	type total struct {
		Status        string
		Orders, Cents int64
	}
	totals, err := sqldb.All[total](job, s.db, "select status, count(*) as orders, sum(cents) as cents from orders group by status order by status")
	if err != nil {
		return err
	}
	report := bytes.NewBufferString("status,orders,cents\n")
	for _, total := range totals {
		fmt.Fprintf(report, "%s,%d,%d\n", total.Status, total.Orders, total.Cents)
	}
	_, err = s.files.Put(job, "reports/"+time.Now().UTC().Format(time.DateOnly)+".csv", report)
	return err
}
