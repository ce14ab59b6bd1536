//! Where a float meets a decimal, the decimal becomes a float.
//!
//! The engine does the opposite, with 15 decimals. So to it `1e-20 > 0.0` is false, and `1e300 > 0.5` fails.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        DFSchema,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    config::ConfigOptions,
    error::Result,
    logical_expr::{
        Expr, ExprSchemable, LogicalPlan, Projection, Union, cast, expr_rewriter::NamePreserver,
        utils::merge_schema,
    },
    optimizer::AnalyzerRule,
};

/// Functions that give one of their arguments.
const CHOOSERS: [&str; 6] = ["coalesce", "greatest", "least", "nullif", "nvl", "ifnull"];

/// It runs before the engine gives the sides of each operator one type.
#[derive(Debug)]
pub(crate) struct FloatsWin;

/// The parts of an expression that must have one type.
fn peers(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::BinaryExpr(binary) => vec![&mut binary.left, &mut binary.right],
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

fn with_floats(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let peers = peers(&mut expr);
    let types: Vec<_> =
        peers.iter().map(|peer| peer.get_type(schema).unwrap_or(DataType::Null)).collect();
    let float = types.iter().filter(|kind| kind.is_floating()).max();
    let Some(float) = float.filter(|_| types.iter().any(DataType::is_decimal)) else {
        return Transformed::no(expr);
    };
    for (peer, _) in peers.into_iter().zip(&types).filter(|(_, kind)| kind.is_decimal()) {
        *peer = cast(std::mem::take(peer), float.clone());
    }
    Transformed::yes(expr)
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
        Ok(expr
            .transform_up(|expr| Ok(with_floats(expr, &inputs)))?
            .update_data(|it| name.restore(it)))
    })?
    .map_data(LogicalPlan::recompute_schema)
}

impl AnalyzerRule for FloatsWin {
    fn name(&self) -> &str {
        "floats_win"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(rewrite).data()
    }
}
