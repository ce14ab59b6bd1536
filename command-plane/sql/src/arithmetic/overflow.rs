//! A whole number that does not fit its type is an error, in `+`, `-`, `*` and `sum`.

use std::sync::Arc;

use datafusion::{
    arrow::{
        compute::kernels::numeric,
        datatypes::{DataType, Field, FieldRef},
    },
    common::{
        DFSchema,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    config::ConfigOptions,
    error::Result,
    logical_expr::{
        BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, Projection,
        ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast,
        expr_rewriter::NamePreserver, utils::merge_schema,
    },
    optimizer::AnalyzerRule,
    physical_expr_common::datum::apply,
};

/// It runs after the engine has given both sides of each operator one type.
#[derive(Debug)]
pub(crate) struct CheckedIntegers;

/// An operator on two integers of one type.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked {
    operator: Operator,
    signature: Signature,
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self.operator {
            Operator::Plus => "checked_add",
            Operator::Minus => "checked_subtract",
            _ => "checked_multiply",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let kind = args.arg_fields[0].data_type().clone();
        let is_nullable = args.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), kind, is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let kernel = match self.operator {
            Operator::Plus => numeric::add,
            Operator::Minus => numeric::sub,
            _ => numeric::mul,
        };
        apply(&call.args[0], &call.args[1], kernel)
    }
}

fn is_integer(value: &Expr, schema: &DFSchema) -> bool {
    value.get_type(schema).is_ok_and(|kind| kind.is_integer())
}

/// Has a sum of integers add up 128 bits.
fn widen(function: &str, args: &mut [Expr], schema: &DFSchema) -> bool {
    match args {
        [only] if function == "sum" && is_integer(only, schema) => {
            *only = cast(only.clone(), DataType::Decimal128(28, 0));
            true
        }
        _ => false,
    }
}

fn checked(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let has_changed = match &mut expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
            right,
        }) if is_integer(left, schema)
            && left.get_type(schema).ok() == right.get_type(schema).ok() =>
        {
            let function =
                Checked { operator: *op, signature: Signature::any(2, Volatility::Immutable) };
            let sides = vec![std::mem::take(&mut **left), std::mem::take(&mut **right)];
            return Transformed::yes(ScalarUDF::new_from_impl(function).call(sides));
        }
        Expr::AggregateFunction(call) => widen(call.func.name(), &mut call.params.args, schema),
        Expr::WindowFunction(call) => widen(call.fun.name(), &mut call.params.args, schema),
        _ => false,
    };
    Transformed::new_transformed(expr, has_changed)
}

fn rewrite(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let inputs = merge_schema(&node.inputs());
    let before = node.schema().clone();
    let has_sums = matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_));
    let names = NamePreserver::new(&node);
    let rewritten = node.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(expr
            .transform_up(|expr| Ok(checked(expr, &inputs)))?
            .update_data(|expr| name.restore(expr)))
    })?;
    if !rewritten.transformed || !has_sums {
        return Ok(rewritten);
    }
    // Each sum is cast back to the type that it had, which fails if it does not fit.
    let node = rewritten.data.recompute_schema()?;
    let column = |index: usize| {
        let (table, field) = before.qualified_field(index);
        let column = Expr::from((table, field));
        if node.schema().field(index).data_type() == field.data_type() {
            return column;
        }
        cast(column, field.data_type().clone()).alias_qualified(table.cloned(), field.name())
    };
    let columns = (0..before.fields().len()).map(column).collect();
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(node))?)))
}

impl AnalyzerRule for CheckedIntegers {
    fn name(&self) -> &str {
        "checked_integers"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(rewrite).data()
    }
}
