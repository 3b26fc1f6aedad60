#pragma once

// The type traits that hipRTC has built in, and their usual companions. `std` reaches them through a using-directive,
// so one that the compiler or a system header declares there comes first.
namespace __reprise::traits {

template <class T, T kValue>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = kValue;
  constexpr operator T() const { return kValue; }
  constexpr T operator()() const { return kValue; }
};
template <bool kValue>
using bool_constant = integral_constant<bool, kValue>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class T>
struct type_identity {
  using type = T;
};
template <bool kCondition, class T = void>
struct enable_if {};
template <class T>
struct enable_if<true, T> : type_identity<T> {};
template <bool kCondition, class T = void>
using enable_if_t = typename enable_if<kCondition, T>::type;

template <bool kCondition, class Then, class Else>
struct conditional : type_identity<Then> {};
template <class Then, class Else>
struct conditional<false, Then, Else> : type_identity<Else> {};
template <bool kCondition, class Then, class Else>
using conditional_t = typename conditional<kCondition, Then, Else>::type;

template <class T>
struct remove_cv : type_identity<T> {};
template <class T>
struct remove_cv<const T> : type_identity<T> {};
template <class T>
struct remove_cv<volatile T> : type_identity<T> {};
template <class T>
struct remove_cv<const volatile T> : type_identity<T> {};
template <class T>
using remove_cv_t = typename remove_cv<T>::type;

template <class A, class B>
struct is_same : false_type {};
template <class T>
struct is_same<T, T> : true_type {};
template <class A, class B>
constexpr bool is_same_v = is_same<A, B>::value;

template <class T, class... Choices>
using IsAnyOf = bool_constant<(is_same<remove_cv_t<T>, Choices>::value || ...)>;

#define __REPRISE_TRAIT(name, ...) \
  template <class T>               \
  struct name : __VA_ARGS__ {};    \
  template <class T>               \
  constexpr bool name##_v = name<T>::value;
__REPRISE_TRAIT(is_floating_point, IsAnyOf<T, float, double, long double>)
__REPRISE_TRAIT(is_integral, IsAnyOf<T, bool, char, signed char, unsigned char, wchar_t, char16_t, char32_t, short,
                                     unsigned short, int, unsigned, long, unsigned long, long long, unsigned long long>)
__REPRISE_TRAIT(is_arithmetic, bool_constant<is_integral<T>::value || is_floating_point<T>::value>)
template <class T, class Number = conditional_t<is_arithmetic<T>::value, T, bool>>
using IsSigned = bool_constant<(static_cast<Number>(-1) < static_cast<Number>(0))>;
__REPRISE_TRAIT(is_signed, IsSigned<T>)
__REPRISE_TRAIT(is_unsigned, bool_constant<is_arithmetic<T>::value && !is_signed<T>::value>)

}  // namespace __reprise::traits

namespace std {
using namespace __reprise::traits;
}
