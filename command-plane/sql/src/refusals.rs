//! What the engine would take, and answer wrongly.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, Query, SetExpr, SetOperator,
    SetQuantifier, Statement, TableFactor, Visit, Visitor,
};
use mirage_runtime::{Error, Result};

type Refusal = ControlFlow<&'static str>;

struct Refuser;

fn check_join(join: &Join) -> Refusal {
    use JoinOperator::{FullOuter, Right, RightOuter};
    match &join.join_operator {
        // The engine gives the key of the left side, which is null where only the right has a row.
        Right(how) | RightOuter(how) | FullOuter(how)
            if matches!(how, JoinConstraint::Using(_) | JoinConstraint::Natural) =>
        {
            ControlFlow::Break(
                "a RIGHT or FULL join needs ON: write ON a.id = b.id, and select coalesce(a.id, b.id)",
            )
        }
        _ => ControlFlow::Continue(()),
    }
}

fn check_body(body: &SetExpr) -> Refusal {
    match body {
        // The engine does not count how often a row occurs.
        SetExpr::SetOperation { op, set_quantifier: SetQuantifier::All, .. }
            if *op != SetOperator::Union =>
        {
            ControlFlow::Break(
                "EXCEPT ALL and INTERSECT ALL are not supported: leave out ALL, or number equal rows with row_number()",
            )
        }
        SetExpr::SetOperation { left, right, .. } => {
            check_body(left)?;
            check_body(right)
        }
        SetExpr::Select(select) => {
            select.from.iter().flat_map(|table| &table.joins).try_for_each(check_join)
        }
        _ => ControlFlow::Continue(()),
    }
}

impl Visitor for Refuser {
    type Break = &'static str;

    fn pre_visit_query(&mut self, query: &Query) -> Refusal {
        check_body(&query.body)
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> Refusal {
        match table {
            // The engine ignores it.
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break("TABLESAMPLE is not supported: use WHERE random() < 0.1")
            }
            TableFactor::NestedJoin { table_with_joins, .. } => {
                table_with_joins.joins.iter().try_for_each(check_join)
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> Refusal {
        match expr {
            // To PostgreSQL and DuckDB it is a power, and to the engine an exclusive or.
            Expr::BinaryOp { op: BinaryOperator::BitwiseXor, .. } => {
                ControlFlow::Break("^ is not supported: use power(a, b)")
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

pub(crate) fn check(statement: &Statement) -> Result<()> {
    match statement.visit(&mut Refuser) {
        ControlFlow::Break(cause) => Err(Error::fatal(cause)),
        ControlFlow::Continue(()) => Ok(()),
    }
}
