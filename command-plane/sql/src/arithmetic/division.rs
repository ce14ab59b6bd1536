//! `/`, `avg` and `median` give floats, as in DuckDB. `//` divides whole numbers.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray},
        compute::cast,
        datatypes::{DataType, Decimal128Type, Float64Type},
    },
    common::DFSchema,
    error::Result,
    logical_expr::{
        BinaryExpr, ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF,
        ScalarUDFImpl, Signature, Volatility,
        planner::{ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawWindowExpr},
    },
    sql::sqlparser::ast::BinaryOperator::{
        Divide, DuckIntegerDivide, Minus, Modulo, Multiply, Plus,
    },
};

use super::mixtures::as_number;

/// Functions whose result may lie between two of their values.
const AVERAGES: [&str; 5] =
    ["avg", "median", "percentile_cont", "approx_median", "approx_percentile_cont"];

#[derive(Debug)]
pub(crate) struct RealDivision;

/// Makes a number a float, and leaves any other value alone. It does not show in a column's name.
#[derive(Debug, PartialEq, Eq, Hash)]
struct AsFloat(Signature);

impl ScalarUDFImpl for AsFloat {
    fn name(&self) -> &str {
        "as_float"
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        Ok(args.iter().map(|arg| arg.schema_name().to_string()).collect())
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(if types[0].is_numeric() { DataType::Float64 } else { types[0].clone() })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let array = call.args[0].to_array(call.number_rows)?;
        let floats: ArrayRef = match *array.data_type() {
            // Arrow's own cast goes through 128 bits each time, which is several times slower.
            DataType::Decimal128(..=18, scale @ 0..) => {
                let unit = 10f64.powi(scale.into());
                let decimals = array.as_primitive::<Decimal128Type>();
                Arc::new(decimals.unary::<_, Float64Type>(|value| value as i64 as f64 / unit))
            }
            _ => cast(&array, call.return_type())?,
        };
        Ok(ColumnarValue::Array(floats))
    }
}

/// Passes on the result of `//`, and gives it a name of its own.
///
/// The engine tells columns apart by names that leave out casts, so `a // 2` would be named like `a / 2`.
#[derive(Debug, PartialEq, Eq, Hash)]
struct WholeQuotient(Signature);

impl ScalarUDFImpl for WholeQuotient {
    fn name(&self) -> &str {
        "whole_quotient"
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        if let [Expr::BinaryExpr(BinaryExpr { left, right, .. })] = args {
            return Ok(format!("{} // {}", left.schema_name(), right.schema_name()));
        }
        Ok(args.iter().map(|arg| arg.schema_name().to_string()).collect())
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args[0].clone())
    }
}

/// The engine's own division, which is what `//` means.
fn whole_quotient(dividend: Expr, divisor: Expr) -> Expr {
    let function = WholeQuotient(Signature::any(1, Volatility::Immutable));
    ScalarUDF::new_from_impl(function).call(vec![dividend / divisor])
}

fn with_float_arguments(function: &str, args: &mut [Expr]) {
    if let (true, [only, ..]) = (AVERAGES.contains(&function), args) {
        let as_float = ScalarUDF::new_from_impl(AsFloat(Signature::any(1, Volatility::Immutable)));
        *only = as_float.call(vec![only.clone()]);
    }
}

impl ExprPlanner for RealDivision {
    fn plan_binary_op(
        &self,
        mut raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let is_number = |side: &Expr| side.get_type(schema).is_ok_and(|kind| kind.is_numeric());
        // A parameter is a string. The engine would refuse it here, before any rule could change it.
        if matches!(raw.op, Plus | Minus | Multiply | Divide | Modulo | DuckIntegerDivide) {
            if is_number(&raw.left)
                && let Some(number) = as_number(&raw.right)
            {
                raw.right = number;
            } else if is_number(&raw.right)
                && let Some(number) = as_number(&raw.left)
            {
                raw.left = number;
            }
        }
        match raw.op {
            Divide if is_number(&raw.left) && is_number(&raw.right) => {
                raw.left = raw.left.cast_to(&DataType::Float64, schema)?;
                raw.right = raw.right.cast_to(&DataType::Float64, schema)?;
            }
            DuckIntegerDivide => {
                return Ok(PlannerResult::Planned(whole_quotient(raw.left, raw.right)));
            }
            _ => {}
        }
        Ok(PlannerResult::Original(raw))
    }

    fn plan_aggregate(&self, mut raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        with_float_arguments(raw.func.name(), &mut raw.args);
        Ok(PlannerResult::Original(raw))
    }

    fn plan_window(&self, mut raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        with_float_arguments(raw.func_def.name(), &mut raw.args);
        Ok(PlannerResult::Original(raw))
    }
}
