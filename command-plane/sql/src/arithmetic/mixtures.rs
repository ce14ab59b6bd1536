//! Where values of two types meet, neither is rounded to the other's.
//!
//! The engine would make a float a decimal of 15 places, so that `1e-20 > 0.0` is false. It would round
//! `'0.06'` to the places of the column beside it, and take a date beside a time in Tokyo to be in UTC.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        DFSchema, ScalarValue, plan_err,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    config::ConfigOptions,
    error::Result,
    functions::math::expr_fn::round,
    logical_expr::{
        Cast, Expr, ExprSchemable, LogicalPlan, Operator, Projection, TryCast, Union, cast,
        expr_rewriter::NamePreserver, lit, utils::merge_schema,
    },
    optimizer::AnalyzerRule,
};

/// Functions that give one of their arguments.
const CHOOSERS: [&str; 6] = ["coalesce", "greatest", "least", "nullif", "nvl", "ifnull"];

/// It runs before the engine gives the sides of each operator one type.
#[derive(Debug)]
pub(crate) struct Mixtures;

/// The parts of an expression that must have one type.
fn peers(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::BinaryExpr(binary) if binary.op != Operator::StringConcat => {
            vec![&mut binary.left, &mut binary.right]
        }
        Expr::Between(range) => vec![&mut range.expr, &mut range.low, &mut range.high],
        Expr::InList(test) => test.list.iter_mut().chain([&mut *test.expr]).collect(),
        Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, result)| result);
            results.chain(&mut case.else_expr).map(|result| &mut **result).collect()
        }
        Expr::ScalarFunction(call) if CHOOSERS.contains(&call.name()) => {
            call.args.iter_mut().collect()
        }
        _ => Vec::new(),
    }
}

/// The number that a string spells, in a type that holds it.
pub(super) fn as_number(value: &Expr) -> Option<Expr> {
    let text = value.as_literal()?.try_as_str()??.trim();
    if let Ok(whole) = text.parse::<i64>() {
        return Some(lit(whole));
    }
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    let digits = (whole.len() + decimals.len()).try_into().ok().filter(|&digits| digits <= 38);
    match (format!("{whole}{decimals}").parse(), digits) {
        (Ok(value), Some(digits)) => {
            Some(lit(ScalarValue::Decimal128(Some(value), digits, decimals.len() as i8)))
        }
        _ => text.parse::<f64>().ok().map(lit),
    }
}

/// What a value of type `kind` becomes beside values of `types`.
fn beside(value: &Expr, kind: &DataType, types: &[DataType]) -> Option<Expr> {
    let has = |test: fn(&DataType) -> bool| types.iter().any(test);
    let to = |kind: &DataType| cast(value.clone(), kind.clone());
    let float = types.iter().filter(|kind| kind.is_floating()).max();
    let zoned = types.iter().find(|kind| matches!(kind, DataType::Timestamp(_, Some(_))));
    match (kind, zoned) {
        (DataType::Date32, Some(zoned @ DataType::Timestamp(unit, _))) => {
            Some(cast(to(&DataType::Timestamp(*unit, None)), zoned.clone()))
        }
        _ if kind.is_string()
            && has(DataType::is_numeric)
            && let Some(number) = as_number(value) =>
        {
            Some(number)
        }
        _ if kind.is_string() && has(DataType::is_decimal) => Some(to(&DataType::Float64)),
        _ if kind.is_decimal() => float.map(to),
        _ => None,
    }
}

/// A number may count days from 1900, as in a workbook, or days or seconds from 1970.
fn refuse_number_as_date(expr: &Expr, schema: &DFSchema) -> Result<()> {
    if let Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) =
        expr
        && matches!(field.data_type(), DataType::Date32 | DataType::Timestamp(..))
        && value.get_type(schema).is_ok_and(|kind| kind.is_numeric())
    {
        return plan_err!(
            "a number cannot be cast to a date or a time: for a spreadsheet's days write \
             date '1899-12-30' + n, and for seconds since 1970 to_timestamp(n)"
        );
    }
    Ok(())
}

fn unmixed(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    // As in PostgreSQL and DuckDB, a cast to an integer rounds.
    if let Expr::Cast(Cast { expr: value, field }) = &mut expr
        && field.data_type().is_integer()
        && value.get_type(schema).is_ok_and(|kind| kind.is_decimal() || kind.is_floating())
    {
        **value = round(vec![std::mem::take(value)]);
        return Transformed::yes(expr);
    }
    let mut peers = peers(&mut expr);
    let mut has_changed = false;
    // A string may first become a decimal, and then a float.
    for _ in 0..2 {
        let types: Vec<_> =
            peers.iter().map(|peer| peer.get_type(schema).unwrap_or(DataType::Null)).collect();
        for (peer, kind) in peers.iter_mut().zip(&types) {
            if let Some(changed) = beside(peer, kind, &types) {
                **peer = changed;
                has_changed = true;
            }
        }
    }
    Transformed::new_transformed(expr, has_changed)
}

fn union_with_floats(union: Union) -> Result<Transformed<LogicalPlan>> {
    let kind = |input: &LogicalPlan, index| input.schema().field(index).data_type().clone();
    let has_float = |index| union.inputs.iter().any(|input| kind(input, index).is_floating());
    let mut inputs = Vec::new();
    for input in &union.inputs {
        let width = input.schema().fields().len();
        let must_change = |index| kind(input, index).is_decimal() && has_float(index);
        let column = |index| {
            let (table, field) = input.schema().qualified_field(index);
            let column = Expr::from((table, field));
            if !must_change(index) {
                return column;
            }
            cast(column, DataType::Float64).alias_qualified(table.cloned(), field.name())
        };
        inputs.push(match (0..width).any(must_change) {
            true => Arc::new(LogicalPlan::Projection(Projection::try_new(
                (0..width).map(column).collect(),
                input.clone(),
            )?)),
            false => input.clone(),
        });
    }
    let has_changed = inputs != union.inputs;
    Ok(Transformed::new_transformed(LogicalPlan::Union(Union { inputs, ..union }), has_changed))
}

fn rewrite(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Union(union) = node {
        return union_with_floats(union);
    }
    let inputs = merge_schema(&node.inputs());
    let names = NamePreserver::new(&node);
    node.map_expressions(|expr| {
        let name = names.save(&expr);
        let rewritten = expr.transform_up(|expr| {
            refuse_number_as_date(&expr, &inputs)?;
            Ok(unmixed(expr, &inputs))
        })?;
        Ok(rewritten.update_data(|it| name.restore(it)))
    })?
    .map_data(LogicalPlan::recompute_schema)
}

impl AnalyzerRule for Mixtures {
    fn name(&self) -> &str {
        "mixtures"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(rewrite).data()
    }
}
